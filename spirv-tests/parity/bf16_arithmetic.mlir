// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// x * x + x in bf16; every value is exact.
// CHECK: ( 2, 6, 0.75, 12 )
#same = affine_map<(i) -> (i)>
func.func @apply(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %e = tensor.empty() : tensor<4xbf16>
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]} ins(%x : tensor<4xbf16>) outs(%e : tensor<4xbf16>) {
  ^bb0(%v: bf16, %unused: bf16):
    %q = arith.mulf %v, %v : bf16
    %r = arith.addf %q, %v : bf16
    linalg.yield %r : bf16
  } -> tensor<4xbf16>
  return %y : tensor<4xbf16>
}
func.func @main() {
  %x = arith.constant dense<[1.0, 2.0, 0.5, -4.0]> : tensor<4xbf16>
  %y = call @apply(%x) : (tensor<4xbf16>) -> tensor<4xbf16>
  %i = arith.constant 0 : index
  %pad = arith.constant 0.0 : bf16
  %out = vector.transfer_read %y[%i], %pad : tensor<4xbf16>, vector<4xbf16>
  vector.print %out : vector<4xbf16>
  return
}
