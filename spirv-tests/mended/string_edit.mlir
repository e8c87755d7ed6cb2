// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A kernel with a math op prints text that looks like an attribute.
// CHECK: tile in #gpu.address_space<workgroup> 1.000000
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
    %n = arith.index_cast %j : index to i32
    %x = arith.sitofp %n : i32 to f32
    %y = math.sqrt %x : f32
    gpu.printf "tile in #gpu.address_space<workgroup> %f \" ({ }) loc(\"a\") \\\n", %y : f32
    gpu.terminator
  }
  return
}
