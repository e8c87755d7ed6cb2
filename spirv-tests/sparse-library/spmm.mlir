// REQUIRES: fp64
// RUN: mlir-opt %s --sparsifier="enable-gpu-libgen=true gpu-triple=nvptx64-nvidia-cuda" -o %t
// RUN: FileCheck --check-prefix=CALLS %s < %t
// RUN: mlir-runner %t %{libraries} | FileCheck %s
// RUN: mgpu lower --pipeline sparse-library %s | FileCheck --check-prefix=CALLS %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// C += A B in each format that the sparsifier sends.

// CALLS: mgpuSpMM(

#Csr = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#Csc = #sparse_tensor.encoding<{
  map = (i, j) -> (j : dense, i : compressed), posWidth = 64, crdWidth = 32
}>
#Coo = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>

func.func @csr(%a: tensor<3x4xf64, #Csr>, %b: tensor<4x2xf64>, %c: tensor<3x2xf64>) -> tensor<3x2xf64> {
  %sum = linalg.matmul ins(%a, %b : tensor<3x4xf64, #Csr>, tensor<4x2xf64>)
                       outs(%c : tensor<3x2xf64>) -> tensor<3x2xf64>
  return %sum : tensor<3x2xf64>
}

func.func @csc(%a: tensor<3x4xf32, #Csc>, %b: tensor<4x2xf32>, %c: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %sum = linalg.matmul ins(%a, %b : tensor<3x4xf32, #Csc>, tensor<4x2xf32>)
                       outs(%c : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %sum : tensor<3x2xf32>
}

func.func @coo(%a: tensor<3x4xf64, #Coo>, %b: tensor<4x2xf64>, %c: tensor<3x2xf64>) -> tensor<3x2xf64> {
  %sum = linalg.matmul ins(%a, %b : tensor<3x4xf64, #Coo>, tensor<4x2xf64>)
                       outs(%c : tensor<3x2xf64>) -> tensor<3x2xf64>
  return %sum : tensor<3x2xf64>
}

func.func @half(%a: tensor<3x4xf16, #Csr>, %b: tensor<4x2xf16>, %c: tensor<3x2xf16>) -> tensor<3x2xf16> {
  %sum = linalg.matmul ins(%a, %b : tensor<3x4xf16, #Csr>, tensor<4x2xf16>)
                       outs(%c : tensor<3x2xf16>) -> tensor<3x2xf16>
  return %sum : tensor<3x2xf16>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_f64 = arith.constant 0.0 : f64
  %pad_f32 = arith.constant 0.0 : f32
  %pad_f16 = arith.constant 0.0 : f16
  %a_f64 = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 3.0, 4.0, 5.0]]> : tensor<3x4xf64>
  %b_f64 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]> : tensor<4x2xf64>
  %c_f64 = arith.constant dense<100.0> : tensor<3x2xf64>
  %a_f32 = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 3.0, 4.0, 5.0]]> : tensor<3x4xf32>
  %b_f32 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]> : tensor<4x2xf32>
  %c_f32 = arith.constant dense<100.0> : tensor<3x2xf32>
  %a_f16 = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 3.0, 4.0, 5.0]]> : tensor<3x4xf16>
  %b_f16 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]> : tensor<4x2xf16>
  %c_f16 = arith.constant dense<100.0> : tensor<3x2xf16>

  // CHECK: ( ( 111, 114 ), ( 100, 100 ), ( 164, 176 ) )
  %csr_a = sparse_tensor.convert %a_f64 : tensor<3x4xf64> to tensor<3x4xf64, #Csr>
  %csr = call @csr(%csr_a, %b_f64, %c_f64)
      : (tensor<3x4xf64, #Csr>, tensor<4x2xf64>, tensor<3x2xf64>) -> tensor<3x2xf64>
  %csr_values = vector.transfer_read %csr[%c0, %c0], %pad_f64 : tensor<3x2xf64>, vector<3x2xf64>
  vector.print %csr_values : vector<3x2xf64>

  // CHECK-NEXT: ( ( 111, 114 ), ( 100, 100 ), ( 164, 176 ) )
  %csc_a = sparse_tensor.convert %a_f32 : tensor<3x4xf32> to tensor<3x4xf32, #Csc>
  %csc = call @csc(%csc_a, %b_f32, %c_f32)
      : (tensor<3x4xf32, #Csc>, tensor<4x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %csc_values = vector.transfer_read %csc[%c0, %c0], %pad_f32 : tensor<3x2xf32>, vector<3x2xf32>
  vector.print %csc_values : vector<3x2xf32>

  // CHECK-NEXT: ( ( 111, 114 ), ( 100, 100 ), ( 164, 176 ) )
  %coo_a = sparse_tensor.convert %a_f64 : tensor<3x4xf64> to tensor<3x4xf64, #Coo>
  %coo = call @coo(%coo_a, %b_f64, %c_f64)
      : (tensor<3x4xf64, #Coo>, tensor<4x2xf64>, tensor<3x2xf64>) -> tensor<3x2xf64>
  %coo_values = vector.transfer_read %coo[%c0, %c0], %pad_f64 : tensor<3x2xf64>, vector<3x2xf64>
  vector.print %coo_values : vector<3x2xf64>

  // CHECK-NEXT: ( ( 111, 114 ), ( 100, 100 ), ( 164, 176 ) )
  %half_a = sparse_tensor.convert %a_f16 : tensor<3x4xf16> to tensor<3x4xf16, #Csr>
  %half = call @half(%half_a, %b_f16, %c_f16)
      : (tensor<3x4xf16, #Csr>, tensor<4x2xf16>, tensor<3x2xf16>) -> tensor<3x2xf16>
  %half_values = vector.transfer_read %half[%c0, %c0], %pad_f16 : tensor<3x2xf16>, vector<3x2xf16>
  vector.print %half_values : vector<3x2xf16>
  return
}
