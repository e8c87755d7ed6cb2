// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A nested module has a @main of its own. The top-level one is the entry point.
// CHECK: ran
module @reference {
  func.func @main(%x: i32) -> i32 { return %x : i32 }
}
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
    gpu.printf "ran\n"
    gpu.terminator
  }
  return
}
