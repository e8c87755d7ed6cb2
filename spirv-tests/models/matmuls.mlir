// REQUIRES: llvm-route, results
// RUN: mgpu run %s -e forward -i 2 -i 75 -i 33 -i 47 --verify 2>&1 | FileCheck %s
// RUN: mgpu run %s -e forward -i 1 -i 1 -i 5 -i 0 --verify 2>&1 | FileCheck %s
// RUN: %if gpu %{ mgpu lower %s --after tile | FileCheck %s --check-prefix STAGED %}

// Matmuls with short tiles at their edges, in several layouts, against the host.

// CHECK-NOT: not tiled
// CHECK: verified
// STAGED-COUNT-3: mgpu.staged

func.func private @noise(%x: index, %y: index, %z: index) -> tensor<?x?x?xf32> {
  %noise = tensor.generate %x, %y, %z {
  ^bb0(%i: index, %j: index, %k: index):
    %number = affine.apply affine_map<(i, j, k) -> ((i * 131 + j * 37 + k * 17) mod 23)>(%i, %j, %k)
    %whole = arith.index_cast %number : index to i32
    %float = arith.sitofp %whole : i32 to f32
    tensor.yield %float : f32
  } : tensor<?x?x?xf32>
  return %noise : tensor<?x?x?xf32>
}

func.func @forward(%batch: index, %rows: index, %columns: index, %depth: index)
    -> (tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<41x35xf32>) {
  %a = call @noise(%batch, %rows, %depth) : (index, index, index) -> tensor<?x?x?xf32>
  %b = call @noise(%batch, %depth, %columns) : (index, index, index) -> tensor<?x?x?xf32>
  %c = call @noise(%batch, %rows, %columns) : (index, index, index) -> tensor<?x?x?xf32>
  %batched = linalg.batch_matmul ins(%a, %b : tensor<?x?x?xf32>, tensor<?x?x?xf32>)
      outs(%c : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>

  // The batch is in the middle of one operand and at the end of the other.
  %p = call @noise(%depth, %batch, %rows) : (index, index, index) -> tensor<?x?x?xf32>
  %q = call @noise(%columns, %depth, %batch) : (index, index, index) -> tensor<?x?x?xf32>
  %turned = linalg.contract indexing_maps = [affine_map<(b, m, n, k) -> (k, b, m)>,
      affine_map<(b, m, n, k) -> (n, k, b)>, affine_map<(b, m, n, k) -> (b, m, n)>]
      ins(%p, %q : tensor<?x?x?xf32>, tensor<?x?x?xf32>) outs(%c : tensor<?x?x?xf32>) -> tensor<?x?x?xf32>

  %three = arith.constant 3 : index
  %side = arith.constant 70 : index
  %noise = call @noise(%three, %side, %side) : (index, index, index) -> tensor<?x?x?xf32>
  %x = tensor.extract_slice %noise[0, 0, 0] [1, 41, 67] [1, 1, 1] : tensor<?x?x?xf32> to tensor<41x67xf32>
  %y = tensor.extract_slice %noise[1, 0, 0] [1, 67, 35] [1, 1, 1] : tensor<?x?x?xf32> to tensor<67x35xf32>
  %z = tensor.extract_slice %noise[2, 0, 0] [1, 41, 35] [1, 1, 1] : tensor<?x?x?xf32> to tensor<41x35xf32>
  %ragged = linalg.matmul ins(%x, %y : tensor<41x67xf32>, tensor<67x35xf32>)
      outs(%z : tensor<41x35xf32>) -> tensor<41x35xf32>
  return %batched, %turned, %ragged : tensor<?x?x?xf32>, tensor<?x?x?xf32>, tensor<41x35xf32>
}
