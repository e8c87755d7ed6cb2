// REQUIRES: mlir-20
// RUN: mgpu run %s | FileCheck %s

// An in-place reduction into a block-sparse matrix must start from the stored values: each gains 3.
// CHECK: values : ( 13, 23, 33, 43 )
#Blocks = #sparse_tensor.encoding<{map = (r, c) -> (r floordiv 2 : dense, c floordiv 2 : compressed, r mod 2 : dense, c mod 2 : dense)}>
func.func @update(%s: tensor<4x4xf32, #Blocks>, %u: tensor<4x3xf32>) -> tensor<4x4xf32, #Blocks> {
  %z = arith.constant 0.0 : f32
  %w = arith.constant dense<1.0> : tensor<3x4xf32>
  %out = linalg.generic {indexing_maps = [affine_map<(r, c, k) -> (r, k)>, affine_map<(r, c, k) -> (k, c)>, affine_map<(r, c, k) -> (r, c)>], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%u, %w : tensor<4x3xf32>, tensor<3x4xf32>) outs(%s : tensor<4x4xf32, #Blocks>) {
  ^bb0(%x: f32, %x2: f32, %old: f32):
    %term = sparse_tensor.unary %old : f32 to f32 present={
    ^bb0(%stored: f32):
      %y = arith.mulf %x, %x2 : f32
      sparse_tensor.yield %y : f32
    } absent={}
    %new = sparse_tensor.reduce %old, %term, %z : f32 {
    ^bb0(%p: f32, %q: f32):
      %sum = arith.addf %p, %q : f32
      sparse_tensor.yield %sum : f32
    }
    linalg.yield %new : f32
  } -> tensor<4x4xf32, #Blocks>
  return %out : tensor<4x4xf32, #Blocks>
}
func.func @main() {
  %d = arith.constant dense<[[0.0, 0.0, 10.0, 20.0], [0.0, 0.0, 30.0, 40.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0]]> : tensor<4x4xf32>
  %s = sparse_tensor.convert %d : tensor<4x4xf32> to tensor<4x4xf32, #Blocks>
  %u = arith.constant dense<1.0> : tensor<4x3xf32>
  %out = call @update(%s, %u) : (tensor<4x4xf32, #Blocks>, tensor<4x3xf32>) -> tensor<4x4xf32, #Blocks>
  sparse_tensor.print %out : tensor<4x4xf32, #Blocks>
  return
}
