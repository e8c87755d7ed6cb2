// A matrix product with no gpu op in sight: mgpu turns the linalg ops into kernels.
//
//   mgpu run examples/matmul.mlir
//
// CHECK: ( ( 19, 22 ), ( 43, 50 ) )

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>

  %empty = tensor.empty() : tensor<2x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %product = linalg.matmul ins(%a, %b : tensor<2x2xf32>, tensor<2x2xf32>)
                           outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>

  %result = vector.transfer_read %product[%c0, %c0], %zero : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %result : vector<2x2xf32>
  return
}
