// REQUIRES: mlir-20
// RUN: mgpu run %s | FileCheck %s

// y = A x with A stored by columns. Every column adds to the same rows, so a thread for each column races.
// A is 2x16, all ones in row 0 and all twos in row 1; x is all ones.
// CHECK: ( 16, 32 )
#ByColumn = #sparse_tensor.encoding<{map = (r, c) -> (c : dense, r : compressed)}>
func.func @main() {
  %dense = tensor.generate {
  ^bb0(%r: index, %c: index):
    %one = arith.constant 1 : i32
    %ri = arith.index_cast %r : index to i32
    %n = arith.addi %ri, %one : i32
    %v = arith.sitofp %n : i32 to f32
    tensor.yield %v : f32
  } : tensor<2x16xf32>
  %a = sparse_tensor.convert %dense : tensor<2x16xf32> to tensor<2x16xf32, #ByColumn>
  %x = arith.constant dense<1.0> : tensor<16xf32>
  %zero = arith.constant dense<0.0> : tensor<2xf32>
  %y = linalg.matvec ins(%a, %x : tensor<2x16xf32, #ByColumn>, tensor<16xf32>) outs(%zero : tensor<2xf32>) -> tensor<2xf32>
  %i = arith.constant 0 : index
  %pad = arith.constant -1.0 : f32
  %out = vector.transfer_read %y[%i], %pad : tensor<2xf32>, vector<2xf32>
  vector.print %out : vector<2xf32>
  return
}
