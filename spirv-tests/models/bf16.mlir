// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// bf16 inputs, f32 sums.
// CHECK: ( ( 4, 5 ), ( 10, 11 ) )
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xbf16>
  %b = arith.constant dense<[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]> : tensor<3x2xbf16>
  %c = arith.constant dense<0.0> : tensor<2x2xf32>
  %r = linalg.matmul ins(%a, %b : tensor<2x3xbf16>, tensor<3x2xbf16>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  %v = vector.transfer_read %r[%c0, %c0], %z : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %v : vector<2x2xf32>
  return
}
