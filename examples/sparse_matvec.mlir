// A sparse matrix times a vector. The first command generates a kernel, and the second calls the
// library's own.
//
//   mgpu run examples/sparse_matvec.mlir
//   mgpu run examples/sparse_matvec.mlir --pipeline sparse-library
//
// CHECK: ( 9, 0, 18 )

#CSR = #sparse_tensor.encoding<{ map = (row, column) -> (row : dense, column : compressed) }>

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %entries = arith.constant sparse<[[0, 0], [0, 3], [2, 1], [2, 2]], [1.0, 2.0, 3.0, 4.0]> : tensor<3x4xf32>
  %a = sparse_tensor.convert %entries : tensor<3x4xf32> to tensor<3x4xf32, #CSR>
  %x = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %zeros = arith.constant dense<0.0> : tensor<3xf32>

  %y = linalg.matvec ins(%a, %x : tensor<3x4xf32, #CSR>, tensor<4xf32>)
                     outs(%zeros : tensor<3xf32>) -> tensor<3xf32>

  %result = vector.transfer_read %y[%c0], %zero : tensor<3xf32>, vector<3xf32>
  vector.print %result : vector<3xf32>
  return
}
