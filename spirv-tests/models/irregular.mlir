// REQUIRES: llvm-route, results
// RUN: mgpu run %s -e forward --input 3x45xi32=7 --input 0x40xf32=0 --verify 2>&1 | FileCheck %s

// What the schedules must leave alone or treat apart, against the host.

// CHECK-NOT: not tiled
// CHECK: verified

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @forward(%seed: tensor<3x45xi32>, %nothing: tensor<?x40xf32>)
    -> (tensor<3xi32>, tensor<3x3xi32>, tensor<45xi32>, tensor<3x45xi32>, tensor<40xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %room = tensor.empty() : tensor<3x45xi32>
  // Reads backwards.
  %x = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 44 - j)>, #all], iterator_types = ["parallel", "parallel"]}
      ins(%seed : tensor<3x45xi32>) outs(%room : tensor<3x45xi32>) {
  ^bb0(%a: i32, %unused: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %mixed = affine.apply affine_map<(i, j) -> ((i * 17 + j * 29) mod 53)>(%i, %j)
    %number = arith.index_cast %mixed : index to i32
    %sum = arith.subi %number, %a : i32
    linalg.yield %sum : i32
  } -> tensor<3x45xi32>

  // Two results that depend on each other.
  %lowest = arith.constant dense<-100> : tensor<3xi32>
  %largest, %where = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x45xi32>) outs(%lowest, %lowest : tensor<3xi32>, tensor<3xi32>) {
  ^bb0(%a: i32, %best: i32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpi sgt, %a, %best : i32
    %next = arith.select %wins, %a, %best : i32
    %next_at = arith.select %wins, %here, %at : i32
    linalg.yield %next, %next_at : i32, i32
  } -> (tensor<3xi32>, tensor<3xi32>)

  // A tensor that a loop carries, and a transposed operand.
  %ones = arith.constant dense<1> : tensor<3x3xi32>
  %gram = scf.for %step = %zero to %three step %one iter_args(%so_far = %ones) -> tensor<3x3xi32> {
    %next = linalg.matmul
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
        ins(%x, %x : tensor<3x45xi32>, tensor<3x45xi32>) outs(%so_far : tensor<3x3xi32>) -> tensor<3x3xi32>
    scf.yield %next : tensor<3x3xi32>
  }

  %fives = arith.constant dense<5> : tensor<45xi32>
  %columns = linalg.reduce { arith.addi } ins(%x : tensor<3x45xi32>) outs(%fives : tensor<45xi32>) dimensions = [0]

  %squares = scf.forall (%i) in (3) shared_outs(%out = %room) -> tensor<3x45xi32> {
    %from = tensor.extract_slice %x[%i, 0] [1, 45] [1, 1] : tensor<3x45xi32> to tensor<45xi32>
    %to = tensor.extract_slice %out[%i, 0] [1, 45] [1, 1] : tensor<3x45xi32> to tensor<45xi32>
    %row = linalg.mul ins(%from, %columns : tensor<45xi32>, tensor<45xi32>) outs(%to : tensor<45xi32>) -> tensor<45xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %out[%i, 0] [1, 45] [1, 1] : tensor<45xi32> into tensor<3x45xi32>
    }
  }

  %halves = arith.constant dense<0.5> : tensor<40xf32>
  %unchanged = linalg.reduce { arith.addf } ins(%nothing : tensor<?x40xf32>) outs(%halves : tensor<40xf32>) dimensions = [0]
  return %where, %gram, %columns, %squares, %unchanged
      : tensor<3xi32>, tensor<3x3xi32>, tensor<45xi32>, tensor<3x45xi32>, tensor<40xf32>
}
