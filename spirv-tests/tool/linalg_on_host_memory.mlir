// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s
// RUN: env MGPU_HOST_REGISTER=mirror mgpu run %s | FileCheck %s

// Tensors become constants and malloc memory, which mgpu run registers so that any device reaches
// them, through a call too.

// CHECK: ( 14, 32 )

func.func @product(%a: tensor<2x3xf32>, %x: tensor<?xf32>) -> tensor<2xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2xf32>) -> tensor<2xf32>
  %y = linalg.matvec ins(%a, %x : tensor<2x3xf32>, tensor<?xf32>) outs(%zeros : tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %x = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
  %sized = tensor.cast %x : tensor<3xf32> to tensor<?xf32>
  %y = func.call @product(%a, %sized) : (tensor<2x3xf32>, tensor<?xf32>) -> tensor<2xf32>
  %values = vector.transfer_read %y[%c0], %zero : tensor<2xf32>, vector<2xf32>
  vector.print %values : vector<2xf32>
  return
}
