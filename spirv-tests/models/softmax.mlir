// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// CHECK: ( ( 0.5, 0.5 ), ( 0.25, 0.75 ) )
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  %x = arith.constant dense<[[3.0, 3.0], [0.0, 1.0986123]]> : tensor<2x2xf32>
  %e = tensor.empty() : tensor<2x2xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<2x2xf32>) outs(%e : tensor<2x2xf32>) -> tensor<2x2xf32>
  %v = vector.transfer_read %y[%c0, %c0], %z : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %v : vector<2x2xf32>
  return
}
