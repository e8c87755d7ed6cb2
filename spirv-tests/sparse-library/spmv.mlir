// REQUIRES: fp64
// RUN: mlir-opt %s --sparsifier="enable-gpu-libgen=true gpu-triple=nvptx64-nvidia-cuda" -o %t
// RUN: FileCheck --check-prefix=CALLS %s < %t
// RUN: FileCheck --check-prefix=COO %s < %t
// RUN: mlir-runner %t %{libraries} | FileCheck %s
// RUN: mgpu lower --pipeline sparse-library %s | FileCheck --check-prefix=CALLS %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// y += A x in each format that the sparsifier sends, with mixed index widths and an empty row.
// It sends COO only with its runtime library, which mgpu does not use.

// CALLS-DAG: mgpuCreateCsr
// CALLS-DAG: mgpuCreateCsc
// COO: mgpuCreateCoo
// CALLS-DAG: mgpuSpMV(

#Csr = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#NarrowCsr = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 16
}>
#Csc = #sparse_tensor.encoding<{
  map = (i, j) -> (j : dense, i : compressed), posWidth = 64, crdWidth = 32
}>
#Coo = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>

func.func @csr(%a: tensor<3x4xf64, #Csr>, %b: tensor<4xf64>, %c: tensor<3xf64>) -> tensor<3xf64> {
  %sum = linalg.matvec ins(%a, %b : tensor<3x4xf64, #Csr>, tensor<4xf64>)
                       outs(%c : tensor<3xf64>) -> tensor<3xf64>
  return %sum : tensor<3xf64>
}

func.func @narrow(%a: tensor<3x4xf32, #NarrowCsr>, %b: tensor<4xf32>, %c: tensor<3xf32>) -> tensor<3xf32> {
  %sum = linalg.matvec ins(%a, %b : tensor<3x4xf32, #NarrowCsr>, tensor<4xf32>)
                       outs(%c : tensor<3xf32>) -> tensor<3xf32>
  return %sum : tensor<3xf32>
}

func.func @csc(%a: tensor<3x4xf64, #Csc>, %b: tensor<4xf64>, %c: tensor<3xf64>) -> tensor<3xf64> {
  %sum = linalg.matvec ins(%a, %b : tensor<3x4xf64, #Csc>, tensor<4xf64>)
                       outs(%c : tensor<3xf64>) -> tensor<3xf64>
  return %sum : tensor<3xf64>
}

func.func @coo(%a: tensor<3x4xf32, #Coo>, %b: tensor<4xf32>, %c: tensor<3xf32>) -> tensor<3xf32> {
  %sum = linalg.matvec ins(%a, %b : tensor<3x4xf32, #Coo>, tensor<4xf32>)
                       outs(%c : tensor<3xf32>) -> tensor<3xf32>
  return %sum : tensor<3xf32>
}

func.func @integer(%a: tensor<3x4xi32, #Csr>, %b: tensor<4xi32>, %c: tensor<3xi32>) -> tensor<3xi32> {
  %sum = linalg.matvec ins(%a, %b : tensor<3x4xi32, #Csr>, tensor<4xi32>)
                       outs(%c : tensor<3xi32>) -> tensor<3xi32>
  return %sum : tensor<3xi32>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad_f64 = arith.constant 0.0 : f64
  %pad_f32 = arith.constant 0.0 : f32
  %pad_i32 = arith.constant 0 : i32
  %a_f64 = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 3.0, 4.0, 5.0]]> : tensor<3x4xf64>
  %b_f64 = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf64>
  %c_f64 = arith.constant dense<[100.0, 200.0, 300.0]> : tensor<3xf64>
  %a_f32 = arith.constant dense<[[1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 3.0, 4.0, 5.0]]> : tensor<3x4xf32>
  %b_f32 = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %c_f32 = arith.constant dense<[100.0, 200.0, 300.0]> : tensor<3xf32>
  %a_i32 = arith.constant dense<[[1, 0, 2, 0], [0, 0, 0, 0], [0, 3, 4, 5]]> : tensor<3x4xi32>
  %b_i32 = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %c_i32 = arith.constant dense<[100, 200, 300]> : tensor<3xi32>

  // CHECK: ( 107, 200, 338 )
  %csr_a = sparse_tensor.convert %a_f64 : tensor<3x4xf64> to tensor<3x4xf64, #Csr>
  %csr = call @csr(%csr_a, %b_f64, %c_f64)
      : (tensor<3x4xf64, #Csr>, tensor<4xf64>, tensor<3xf64>) -> tensor<3xf64>
  %csr_values = vector.transfer_read %csr[%c0], %pad_f64 : tensor<3xf64>, vector<3xf64>
  vector.print %csr_values : vector<3xf64>

  // CHECK-NEXT: ( 107, 200, 338 )
  %narrow_a = sparse_tensor.convert %a_f32 : tensor<3x4xf32> to tensor<3x4xf32, #NarrowCsr>
  %narrow = call @narrow(%narrow_a, %b_f32, %c_f32)
      : (tensor<3x4xf32, #NarrowCsr>, tensor<4xf32>, tensor<3xf32>) -> tensor<3xf32>
  %narrow_values = vector.transfer_read %narrow[%c0], %pad_f32 : tensor<3xf32>, vector<3xf32>
  vector.print %narrow_values : vector<3xf32>

  // CHECK-NEXT: ( 107, 200, 338 )
  %csc_a = sparse_tensor.convert %a_f64 : tensor<3x4xf64> to tensor<3x4xf64, #Csc>
  %csc = call @csc(%csc_a, %b_f64, %c_f64)
      : (tensor<3x4xf64, #Csc>, tensor<4xf64>, tensor<3xf64>) -> tensor<3xf64>
  %csc_values = vector.transfer_read %csc[%c0], %pad_f64 : tensor<3xf64>, vector<3xf64>
  vector.print %csc_values : vector<3xf64>

  // CHECK-NEXT: ( 107, 200, 338 )
  %coo_a = sparse_tensor.convert %a_f32 : tensor<3x4xf32> to tensor<3x4xf32, #Coo>
  %coo = call @coo(%coo_a, %b_f32, %c_f32)
      : (tensor<3x4xf32, #Coo>, tensor<4xf32>, tensor<3xf32>) -> tensor<3xf32>
  %coo_values = vector.transfer_read %coo[%c0], %pad_f32 : tensor<3xf32>, vector<3xf32>
  vector.print %coo_values : vector<3xf32>

  // CHECK-NEXT: ( 107, 200, 338 )
  %integer_a = sparse_tensor.convert %a_i32 : tensor<3x4xi32> to tensor<3x4xi32, #Csr>
  %integer = call @integer(%integer_a, %b_i32, %c_i32)
      : (tensor<3x4xi32, #Csr>, tensor<4xi32>, tensor<3xi32>) -> tensor<3xi32>
  %integer_values = vector.transfer_read %integer[%c0], %pad_i32 : tensor<3xi32>, vector<3xi32>
  vector.print %integer_values : vector<3xi32>
  return
}
