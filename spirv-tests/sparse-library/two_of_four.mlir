// RUN: mlir-opt %s --sparsifier="enable-gpu-libgen=true gpu-triple=nvptx64-nvidia-cuda" -o %t
// RUN: FileCheck --check-prefix=CALLS %s < %t
// RUN: mlir-runner %t %{libraries} | FileCheck %s
// RUN: mgpu lower --pipeline sparse-library %s | FileCheck --check-prefix=CALLS %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// Converting A to 2:4 prunes it: each four keeps its two largest magnitudes.

// CALLS: mgpuCuSparseLtSpMM(

#TwoOfFour = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4])
}>

func.func @product(%dense: tensor<2x8xf16>, %b: tensor<8x2xf16>, %c: tensor<2x2xf16>) -> tensor<2x2xf16> {
  %a = sparse_tensor.convert %dense : tensor<2x8xf16> to tensor<2x8xf16, #TwoOfFour>
  %sum = linalg.matmul ins(%a, %b : tensor<2x8xf16, #TwoOfFour>, tensor<8x2xf16>)
                       outs(%c : tensor<2x2xf16>) -> tensor<2x2xf16>
  return %sum : tensor<2x2xf16>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_f16 = arith.constant 0.0 : f16
  %a = arith.constant dense<[[1.0, -4.0, 3.0, 2.0, 0.0, 0.0, 5.0, 0.0],
                             [9.0, 1.0, 1.0, 8.0, 1.0, 2.0, 3.0, 4.0]]> : tensor<2x8xf16>
  %b = arith.constant dense<[[1.0, 1.0], [1.0, 2.0], [1.0, 3.0], [1.0, 4.0],
                             [1.0, 5.0], [1.0, 6.0], [1.0, 7.0], [1.0, 8.0]]> : tensor<8x2xf16>
  %c = arith.constant dense<100.0> : tensor<2x2xf16>

  // CHECK: ( ( 104, 136 ), ( 124, 194 ) )
  %sum = call @product(%a, %b, %c) : (tensor<2x8xf16>, tensor<8x2xf16>, tensor<2x2xf16>) -> tensor<2x2xf16>
  %sum_values = vector.transfer_read %sum[%c0, %c0], %pad_f16 : tensor<2x2xf16>, vector<2x2xf16>
  vector.print %sum_values : vector<2x2xf16>
  return
}
