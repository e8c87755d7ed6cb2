// REQUIRES: llvm-route
// RUN: mlir-opt %s %{linalg} | mlir-runner %{libraries} | FileCheck %s

// Twenty-four kernels, each in its own gpu.module. When one mlir-opt run serializes several
// modules, LLVM 22's SPIR-V back end often gives a label an id that is taken or out of bounds,
// which can crash the driver. Which modules are hit changes from run to run.

// CHECK: ( 12534011, 12534012, 12534013, 12534014 )
// CHECK-NEXT: ( -502320, -502320, -502320, -502320 )

!Vector = memref<4xi64>
!Matrix = memref<4x4xi64>

func.func @main() {
  %c0 = arith.constant 0 : index
  %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi64>
  %zeros = arith.constant dense<0> : vector<4xi64>
  %m = gpu.alloc host_shared () : !Matrix
  %v = gpu.alloc host_shared () : !Vector
  %w = gpu.alloc host_shared () : !Vector
  vector.store %start, %v[%c0] : !Vector, vector<4xi64>
  vector.store %zeros, %w[%c0] : !Vector, vector<4xi64>

  %k1 = arith.constant 1 : i64
  linalg.fill ins(%k1 : i64) outs(%m : !Matrix)
  linalg.matvec ins(%m, %v : !Matrix, !Vector) outs(%w : !Vector)
  linalg.add ins(%v, %w : !Vector, !Vector) outs(%v : !Vector)
  linalg.sub ins(%w, %v : !Vector, !Vector) outs(%w : !Vector)

  %k2 = arith.constant 2 : i64
  linalg.fill ins(%k2 : i64) outs(%m : !Matrix)
  linalg.matvec ins(%m, %v : !Matrix, !Vector) outs(%w : !Vector)
  linalg.add ins(%v, %w : !Vector, !Vector) outs(%v : !Vector)
  linalg.sub ins(%w, %v : !Vector, !Vector) outs(%w : !Vector)

  %k3 = arith.constant 3 : i64
  linalg.fill ins(%k3 : i64) outs(%m : !Matrix)
  linalg.matvec ins(%m, %v : !Matrix, !Vector) outs(%w : !Vector)
  linalg.add ins(%v, %w : !Vector, !Vector) outs(%v : !Vector)
  linalg.sub ins(%w, %v : !Vector, !Vector) outs(%w : !Vector)

  %k4 = arith.constant 4 : i64
  linalg.fill ins(%k4 : i64) outs(%m : !Matrix)
  linalg.matvec ins(%m, %v : !Matrix, !Vector) outs(%w : !Vector)
  linalg.add ins(%v, %w : !Vector, !Vector) outs(%v : !Vector)
  linalg.sub ins(%w, %v : !Vector, !Vector) outs(%w : !Vector)

  %k5 = arith.constant 5 : i64
  linalg.fill ins(%k5 : i64) outs(%m : !Matrix)
  linalg.matvec ins(%m, %v : !Matrix, !Vector) outs(%w : !Vector)
  linalg.add ins(%v, %w : !Vector, !Vector) outs(%v : !Vector)
  linalg.sub ins(%w, %v : !Vector, !Vector) outs(%w : !Vector)

  %k6 = arith.constant 6 : i64
  linalg.fill ins(%k6 : i64) outs(%m : !Matrix)
  linalg.matvec ins(%m, %v : !Matrix, !Vector) outs(%w : !Vector)
  linalg.add ins(%v, %w : !Vector, !Vector) outs(%v : !Vector)
  linalg.sub ins(%w, %v : !Vector, !Vector) outs(%w : !Vector)

  %v_end = vector.load %v[%c0] : !Vector, vector<4xi64>
  %w_end = vector.load %w[%c0] : !Vector, vector<4xi64>
  vector.print %v_end : vector<4xi64>
  vector.print %w_end : vector<4xi64>
  return
}
