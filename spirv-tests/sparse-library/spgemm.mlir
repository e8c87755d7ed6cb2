// REQUIRES: results
// RUN: mlir-opt %s --sparsifier="enable-gpu-libgen=true gpu-triple=nvptx64-nvidia-cuda" -o %t
// RUN: FileCheck --check-prefix=CALLS %s < %t
// RUN: mlir-runner %t %{libraries} | FileCheck %s
// RUN: mgpu lower --pipeline sparse-library %s | FileCheck --check-prefix=CALLS %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// C = A B with all three in CSR. The last row meets its columns out of order, and one of them twice.

// CALLS: mgpuSpGEMMCopy(

#Csr = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @product(%a: tensor<3x4xf32, #Csr>, %b: tensor<4x5xf32, #Csr>) -> tensor<3x5xf32, #Csr> {
  %empty = tensor.empty() : tensor<3x5xf32, #Csr>
  %c = linalg.matmul ins(%a, %b : tensor<3x4xf32, #Csr>, tensor<4x5xf32, #Csr>)
                     outs(%empty : tensor<3x5xf32, #Csr>) -> tensor<3x5xf32, #Csr>
  return %c : tensor<3x5xf32, #Csr>
}

func.func @main() {
  %dense_a = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 3.0, 4.0, 5.0]]> : tensor<3x4xf32>
  %dense_b = arith.constant sparse<[[0, 1], [1, 4], [2, 2], [3, 0], [3, 4]],
                                   [1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<4x5xf32>
  %a = sparse_tensor.convert %dense_a : tensor<3x4xf32> to tensor<3x4xf32, #Csr>
  %b = sparse_tensor.convert %dense_b : tensor<4x5xf32> to tensor<4x5xf32, #Csr>
  %c = call @product(%a, %b) : (tensor<3x4xf32, #Csr>, tensor<4x5xf32, #Csr>) -> tensor<3x5xf32, #Csr>

  // CHECK:      nse = 5
  // CHECK:      pos[1] : ( 0, 2, 2, 5 )
  // CHECK-NEXT: crd[1] : ( 1, 2, 0, 2, 4 )
  // CHECK-NEXT: values : ( 1, 6, 20, 12, 31 )
  sparse_tensor.print %c : tensor<3x5xf32, #Csr>
  return
}
