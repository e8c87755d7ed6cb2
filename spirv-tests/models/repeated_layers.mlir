// REQUIRES: llvm-route, results
// RUN: mgpu run %s -e forward --input 1.5 --verify 2>&1 | FileCheck %s
// RUN: mgpu lower %s --after repeats | FileCheck %s --check-prefix SHARED
// RUN: mgpu inspect %s | FileCheck %s --check-prefix LANES

// Equal ops are tiled once. Ops that differ only in a constant are not equal.

// CHECK-NOT: not tiled
// CHECK: verified: the output and its 1600 numbers match
// SHARED-COUNT-3: call @mgpu_repeated_

// XeVM's target sizes the subgroups of a module's first kernel alone.
// LANES: kernel matmul
// LANES: needs
// LANES-SAME: subgroups of 16

!matrix = tensor<40x40xf32>

func.func private @layer(%x: !matrix, %start: f32) -> !matrix {
  %room = tensor.empty() : !matrix
  %filled = linalg.fill ins(%start : f32) outs(%room : !matrix) -> !matrix
  %product = linalg.matmul ins(%x, %x : !matrix, !matrix) outs(%filled : !matrix) -> !matrix
  %shares = linalg.softmax dimension(1) ins(%product : !matrix) outs(%room : !matrix) -> !matrix
  %sum = linalg.add ins(%shares, %product : !matrix, !matrix) outs(%room : !matrix) -> !matrix
  %result = linalg.tanh ins(%sum : !matrix) outs(%room : !matrix) -> !matrix
  return %result : !matrix
}

func.func @forward(%phase: f32) -> !matrix {
  %x = tensor.generate {
  ^bb0(%i: index, %j: index):
    %number = affine.apply affine_map<(i, j) -> ((i * 131 + j * 37) mod 101)>(%i, %j)
    %whole = arith.index_cast %number : index to i32
    %float = arith.sitofp %whole : i32 to f32
    %angle = arith.addf %float, %phase : f32
    %sine = math.sin %angle : f32
    %tenth = arith.constant 0.1 : f32
    %small = arith.mulf %sine, %tenth : f32
    tensor.yield %small : f32
  } : !matrix
  %zero = arith.constant 0.0 : f32
  %less = arith.constant -0.03 : f32
  %first = call @layer(%x, %zero) : (!matrix, f32) -> !matrix
  %second = call @layer(%first, %less) : (!matrix, f32) -> !matrix
  %third = call @layer(%second, %zero) : (!matrix, f32) -> !matrix
  return %third : !matrix
}
