// REQUIRES: llvm-route, results, fp64
// RUN: mgpu run %s -e forward -i 3x4xf32=1 -i 2.5 -i 3 | FileCheck %s
// RUN: mgpu run %s -e only -i 4xi32=1 | FileCheck %s --check-prefix ONLY
// RUN: mgpu lower %s --after fills | FileCheck %s --check-prefix CALLS

// Whole buffers are filled by the runtime, and views and wide types by kernels.

// CHECK: result 0: 3xf32=2.5 2.5 2.5
// CHECK: result 1: 3xf32=5 5 5
// CHECK: result 2: 2xf64=-1 -1
// CHECK: result 3: 4xf32=1 0 1 1
// ONLY: 4xi32=7 7 7 7
// CALLS-COUNT-2: gpu.memset
// CALLS-NOT: gpu.memset

#each = affine_map<(i) -> (i)>

func.func @forward(%x: memref<3x4xf32>, %value: f32, %size: index)
    -> (tensor<?xf32>, tensor<?xf32>, tensor<2xf64>, memref<4xf32>) {
  %room = tensor.empty(%size) : tensor<?xf32>
  %filled = linalg.fill ins(%value : f32) outs(%room : tensor<?xf32>) -> tensor<?xf32>
  %doubled = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]}
      outs(%filled : tensor<?xf32>) {
  ^bb0(%old: f32):
    %new = arith.addf %old, %old : f32
    linalg.yield %new : f32
  } -> tensor<?xf32>

  %less = arith.constant -1.0 : f64
  %pair = tensor.empty() : tensor<2xf64>
  %wide = linalg.fill ins(%less : f64) outs(%pair : tensor<2xf64>) -> tensor<2xf64>

  %zero = arith.constant 0.0 : f32
  %column = memref.subview %x[0, 1] [3, 1] [1, 1] : memref<3x4xf32> to memref<3xf32, strided<[4], offset: 1>>
  linalg.fill ins(%zero : f32) outs(%column : memref<3xf32, strided<[4], offset: 1>>)
  %last = memref.subview %x[2, 0] [1, 4] [1, 1] : memref<3x4xf32> to memref<4xf32, strided<[1], offset: 8>>
  %row = memref.alloc() : memref<4xf32>
  linalg.copy ins(%last : memref<4xf32, strided<[1], offset: 8>>) outs(%row : memref<4xf32>)
  return %filled, %doubled, %wide, %row : tensor<?xf32>, tensor<?xf32>, tensor<2xf64>, memref<4xf32>
}

func.func @only(%x: memref<4xi32>) {
  %seven = arith.constant 7 : i32
  linalg.fill ins(%seven : i32) outs(%x : memref<4xi32>)
  return
}
