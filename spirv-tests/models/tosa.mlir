// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// CHECK: ( 11, 22 )
func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %r = tosa.add %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %z = arith.constant 0.0 : f32
  %a = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %b = arith.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %r = call @f(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %v = vector.transfer_read %r[%c0], %z : tensor<2xf32>, vector<2xf32>
  vector.print %v : vector<2xf32>
  return
}
