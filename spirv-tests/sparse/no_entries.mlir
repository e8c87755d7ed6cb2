// REQUIRES: llvm-route
// RUN: mlir-opt %s %{sparse} | mlir-runner %{libraries} | FileCheck %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// A matrix with no entries makes allocations and copies of zero bytes, and null kernel arguments.

// CHECK: ( 5, 6, 7 )

#Rows = #sparse_tensor.encoding<{ map = (r, c) -> (r : dense, c : compressed) }>

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %full = arith.constant dense<0.0> : tensor<3x2xf32>
  %a = sparse_tensor.convert %full : tensor<3x2xf32> to tensor<3x2xf32, #Rows>
  %x = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %start = arith.constant dense<[5.0, 6.0, 7.0]> : tensor<3xf32>
  %y = linalg.matvec ins(%a, %x : tensor<3x2xf32, #Rows>, tensor<2xf32>)
                     outs(%start : tensor<3xf32>) -> tensor<3xf32>
  %values = vector.transfer_read %y[%c0], %zero : tensor<3xf32>, vector<3xf32>
  vector.print %values : vector<3xf32>
  return
}
