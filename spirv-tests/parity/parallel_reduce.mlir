// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A top-level scf.parallel with a reduction.
// CHECK: 20

memref.global "private" constant @data : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %ten = arith.constant 10.0 : f32
  %data = memref.get_global @data : memref<4xf32>
  %sum = scf.parallel (%i) = (%c0) to (%c4) step (%c1) init (%ten) -> f32 {
    %v = memref.load %data[%i] : memref<4xf32>
    scf.reduce(%v : f32) {
    ^bb0(%l: f32, %r: f32):
      %s = arith.addf %l, %r : f32
      scf.reduce.return %s : f32
    }
  }
  vector.print %sum : f32
  return
}
