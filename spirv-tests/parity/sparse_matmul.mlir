// REQUIRES: mlir-20, fp64
// RUN: mgpu run %s | FileCheck %s

// CSR times dense.
// CHECK: ( ( 2, 4 ), ( 9, 12 ) )
#Csr = #sparse_tensor.encoding<{ map = (r, c) -> (r : dense, c : compressed) }>
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %full = arith.constant dense<[[2.0, 0.0], [0.0, 3.0]]> : tensor<2x2xf64>
  %a = sparse_tensor.convert %full : tensor<2x2xf64> to tensor<2x2xf64, #Csr>
  %b = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf64>
  %start = arith.constant dense<0.0> : tensor<2x2xf64>
  %c = linalg.matmul ins(%a, %b : tensor<2x2xf64, #Csr>, tensor<2x2xf64>) outs(%start : tensor<2x2xf64>) -> tensor<2x2xf64>
  %result = vector.transfer_read %c[%c0, %c0], %zero : tensor<2x2xf64>, vector<2x2xf64>
  vector.print %result : vector<2x2xf64>
  return
}
