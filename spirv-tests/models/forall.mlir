// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// What tiling by the transform dialect leaves: scf.forall.
// CHECK: ( 0, 1, 4, 9 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  %x = arith.constant dense<[0.0, 1.0, 2.0, 3.0]> : tensor<4xf32>
  %e = tensor.empty() : tensor<4xf32>
  %y = scf.forall (%i) in (4) shared_outs(%o = %e) -> tensor<4xf32> {
    %s = tensor.extract_slice %x[%i] [1] [1] : tensor<4xf32> to tensor<1xf32>
    %d = tensor.extract_slice %o[%i] [1] [1] : tensor<4xf32> to tensor<1xf32>
    %q = linalg.square ins(%s : tensor<1xf32>) outs(%d : tensor<1xf32>) -> tensor<1xf32>
    scf.forall.in_parallel { tensor.parallel_insert_slice %q into %o[%i] [1] [1] : tensor<1xf32> into tensor<4xf32> }
  } {mapping = [#gpu.block<x>]}
  %v = vector.transfer_read %y[%c0], %z : tensor<4xf32>, vector<4xf32>
  vector.print %v : vector<4xf32>
  return
}
