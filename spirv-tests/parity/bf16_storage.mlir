// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// bf16 is only loaded and widened; the arithmetic is f32.
// CHECK: ( 3, -5, 0.5 )
#same = affine_map<(i) -> (i)>
func.func @apply(%x: tensor<3xbf16>) -> tensor<3xf32> {
  %e = tensor.empty() : tensor<3xf32>
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%x : tensor<3xbf16>) outs(%e : tensor<3xf32>) {
  ^bb0(%v: bf16, %unused: f32):
    %w = arith.extf %v : bf16 to f32
    %r = arith.addf %w, %w : f32
    linalg.yield %r : f32
  } -> tensor<3xf32>
  return %y : tensor<3xf32>
}
func.func @main() {
  %x = arith.constant dense<[1.5, -2.5, 0.25]> : tensor<3xbf16>
  %y = call @apply(%x) : (tensor<3xbf16>) -> tensor<3xf32>
  %i = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %out = vector.transfer_read %y[%i], %pad : tensor<3xf32>, vector<3xf32>
  vector.print %out : vector<3xf32>
  return
}
