// RUN: mlir-opt %s --sparsifier="enable-gpu-libgen=true gpu-triple=nvptx64-nvidia-cuda" -o %t
// RUN: FileCheck --check-prefix=CALLS %s < %t
// RUN: mlir-runner %t %{libraries} | FileCheck %s
// RUN: mgpu lower --pipeline sparse-library %s | FileCheck --check-prefix=CALLS %s
// RUN: mgpu run --pipeline sparse-library %s | FileCheck %s

// C += A B at C's stored entries. In BSR, those include the zeros inside a block.

// CALLS-DAG: mgpuCreateCsr
// CALLS-DAG: mgpuCreateBsr
// CALLS-DAG: mgpuSDDMM(

#Csr = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#Bsr = #sparse_tensor.encoding<{
  map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense)
}>

#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @csr(%a: tensor<4x2xf32>, %b: tensor<2x4xf32>, %c: tensor<4x4xf32, #Csr>)
    -> tensor<4x4xf32, #Csr> {
  %zero = arith.constant 0.0 : f32
  %sampled = linalg.generic #product ins(%a, %b : tensor<4x2xf32>, tensor<2x4xf32>)
                                     outs(%c : tensor<4x4xf32, #Csr>) {
  ^bb0(%x: f32, %y: f32, %old: f32):
    %term = sparse_tensor.unary %old : f32 to f32
      present = {
      ^bb0(%stored: f32):
        %product = arith.mulf %x, %y : f32
        sparse_tensor.yield %product : f32
      }
      absent = {}
    %new = sparse_tensor.reduce %old, %term, %zero : f32 {
    ^bb0(%p: f32, %q: f32):
      %sum = arith.addf %p, %q : f32
      sparse_tensor.yield %sum : f32
    }
    linalg.yield %new : f32
  } -> tensor<4x4xf32, #Csr>
  return %sampled : tensor<4x4xf32, #Csr>
}

func.func @bsr(%a: tensor<4x2xf32>, %b: tensor<2x4xf32>, %c: tensor<4x4xf32, #Bsr>)
    -> tensor<4x4xf32, #Bsr> {
  %zero = arith.constant 0.0 : f32
  %sampled = linalg.generic #product ins(%a, %b : tensor<4x2xf32>, tensor<2x4xf32>)
                                     outs(%c : tensor<4x4xf32, #Bsr>) {
  ^bb0(%x: f32, %y: f32, %old: f32):
    %term = sparse_tensor.unary %old : f32 to f32
      present = {
      ^bb0(%stored: f32):
        %product = arith.mulf %x, %y : f32
        sparse_tensor.yield %product : f32
      }
      absent = {}
    %new = sparse_tensor.reduce %old, %term, %zero : f32 {
    ^bb0(%p: f32, %q: f32):
      %sum = arith.addf %p, %q : f32
      sparse_tensor.yield %sum : f32
    }
    linalg.yield %new : f32
  } -> tensor<4x4xf32, #Bsr>
  return %sampled : tensor<4x4xf32, #Bsr>
}

func.func @main() {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], [7.0, 8.0]]> : tensor<4x2xf32>
  %b = arith.constant dense<[[1.0, 2.0, 3.0, 4.0], [10.0, 20.0, 30.0, 40.0]]> : tensor<2x4xf32>
  %c = arith.constant dense<[[1000.0, 0.0, 0.0, 2000.0], [0.0, 0.0, 0.0, 0.0],
                             [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 3000.0, 0.0]]> : tensor<4x4xf32>

  // CHECK: values : ( 1021, 2084, 3261 )
  %csr_c = sparse_tensor.convert %c : tensor<4x4xf32> to tensor<4x4xf32, #Csr>
  %csr = call @csr(%a, %b, %csr_c)
      : (tensor<4x2xf32>, tensor<2x4xf32>, tensor<4x4xf32, #Csr>) -> tensor<4x4xf32, #Csr>
  sparse_tensor.print %csr : tensor<4x4xf32, #Csr>

  // CHECK: values : ( 1021, 42, 43, 86, 63, 2084, 129, 172, 195, 260, 3261, 348 )
  %bsr_c = sparse_tensor.convert %c : tensor<4x4xf32> to tensor<4x4xf32, #Bsr>
  %bsr = call @bsr(%a, %b, %bsr_c)
      : (tensor<4x2xf32>, tensor<2x4xf32>, tensor<4x4xf32, #Bsr>) -> tensor<4x4xf32, #Bsr>
  sparse_tensor.print %bsr : tensor<4x4xf32, #Bsr>
  return
}
