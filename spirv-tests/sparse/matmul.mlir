// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// The stock code generator copies back A's positions in place of C, so this needs mgpu run.

// CHECK: ( 12, 15 )
// CHECK-NEXT: ( 1, 1 )
// CHECK-NEXT: ( -8, -11 )

#Rows = #sparse_tensor.encoding<{ map = (r, c) -> (r : dense, c : compressed) }>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %full = arith.constant dense<[[1.0, 0.0, 2.0], [0.0, 0.0, 0.0], [0.0, -3.0, 0.0]]> : tensor<3x3xf32>
  %a = sparse_tensor.convert %full : tensor<3x3xf32> to tensor<3x3xf32, #Rows>
  %b = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %ones = arith.constant dense<1.0> : tensor<3x2xf32>
  %c = linalg.matmul ins(%a, %b : tensor<3x3xf32, #Rows>, tensor<3x2xf32>)
                     outs(%ones : tensor<3x2xf32>) -> tensor<3x2xf32>
  scf.for %r = %c0 to %c3 step %c1 {
    %row = vector.transfer_read %c[%r, %c0], %zero : tensor<3x2xf32>, vector<2xf32>
    vector.print %row : vector<2xf32>
  }
  return
}
