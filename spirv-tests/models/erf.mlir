// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// GELU's erf, as every BERT export has it. erf(0.5) = 0.5204999, erf(-1) = -0.8427008.
// CHECK: ( 0.520{{[45][0-9]*}}, -0.8427{{[0-9]*}} )
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  %x = arith.constant dense<[0.5, -1.0]> : tensor<2xf32>
  %e = tensor.empty() : tensor<2xf32>
  %y = linalg.erf ins(%x : tensor<2xf32>) outs(%e : tensor<2xf32>) -> tensor<2xf32>
  %v = vector.transfer_read %y[%c0], %z : tensor<2xf32>, vector<2xf32>
  vector.print %v : vector<2xf32>
  return
}
