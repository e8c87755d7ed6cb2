// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// erf(0), erf(1), erf(-0.5), as GELU needs.
// CHECK: ( 0, 0.8427{{[0-9]*}}, -0.520{{[45][0-9]*}} )
#same = affine_map<(i) -> (i)>
func.func @apply(%x: tensor<3xf32>) -> tensor<3xf32> {
  %e = tensor.empty() : tensor<3xf32>
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%x : tensor<3xf32>) outs(%e : tensor<3xf32>) {
  ^bb0(%v: f32, %unused: f32):
    %r = math.erf %v : f32
    linalg.yield %r : f32
  } -> tensor<3xf32>
  return %y : tensor<3xf32>
}
func.func @main() {
  %x = arith.constant dense<[0.0, 1.0, -0.5]> : tensor<3xf32>
  %y = call @apply(%x) : (tensor<3xf32>) -> tensor<3xf32>
  %i = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %out = vector.transfer_read %y[%i], %pad : tensor<3xf32>, vector<3xf32>
  vector.print %out : vector<3xf32>
  return
}
