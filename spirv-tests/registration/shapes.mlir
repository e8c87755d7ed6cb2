// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s
// RUN: mlir-opt %s %{general} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s
// RUN: mlir-opt %s %{general-unoptimized} | mlir-runner %{libraries} | FileCheck %s

// One kernel takes a rank-0 memref, a read-only constant, an empty memref, and rows far into a
// matrix. The pointer of those rows is the matrix's, which lies below the registered range.
// The constant's base pointer is garbage, and unoptimized code still packs it into a descriptor.

// CHECK: ( 0, 0 )
// CHECK-NEXT: ( 70, 140 )
// CHECK-NEXT: ( 70, 140 )

!Rows = memref<2x2xi32, strided<[2, 1], offset: 4000>>

module attributes {gpu.container_module} {
  memref.global "private" constant @weights : memref<2xi32> = dense<[10, 20]>
  gpu.module @kernels {
    gpu.func @scale(%factor: memref<i32>, %weights: memref<2xi32>, %none: memref<?xi32>, %rows: !Rows) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %row = gpu.block_id x
      %column = gpu.thread_id x
      %f = memref.load %factor[] : memref<i32>
      %w = memref.load %weights[%column] : memref<2xi32>
      %product = arith.muli %f, %w : i32
      memref.store %product, %rows[%row, %column] : !Rows
      %count = memref.dim %none, %c0 : memref<?xi32>
      scf.for %i = %c0 to %count step %c1 {
        memref.store %product, %none[%i] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c1999 = arith.constant 1999 : index
    %c2002 = arith.constant 2002 : index
    %seven = arith.constant 7 : i32
    %zeros = arith.constant dense<0> : vector<2xi32>
    %factor = memref.alloca() : memref<i32>
    %weights = memref.get_global @weights : memref<2xi32>
    %none = memref.alloc(%c0) : memref<?xi32>
    %matrix = memref.alloc() {alignment = 256} : memref<2002x2xi32>
    %rows = memref.subview %matrix[2000, 0] [2, 2] [1, 1] : memref<2002x2xi32> to !Rows
    memref.store %seven, %factor[] : memref<i32>
    vector.store %zeros, %matrix[%c1999, %c0] : memref<2002x2xi32>, vector<2xi32>
    %factor_any = memref.cast %factor : memref<i32> to memref<*xi32>
    %weights_any = memref.cast %weights : memref<2xi32> to memref<*xi32>
    %none_any = memref.cast %none : memref<?xi32> to memref<*xi32>
    %rows_any = memref.cast %rows : !Rows to memref<*xi32>
    gpu.host_register %factor_any : memref<*xi32>
    gpu.host_register %weights_any : memref<*xi32>
    gpu.host_register %none_any : memref<*xi32>
    gpu.host_register %rows_any : memref<*xi32>
    gpu.launch_func @kernels::@scale blocks in (%c2, %c1, %c1) threads in (%c2, %c1, %c1)
        args(%factor : memref<i32>, %weights : memref<2xi32>, %none : memref<?xi32>, %rows : !Rows)
    scf.for %row = %c1999 to %c2002 step %c1 {
      %values = vector.load %matrix[%row, %c0] : memref<2002x2xi32>, vector<2xi32>
      vector.print %values : vector<2xi32>
    }
    gpu.host_unregister %factor_any : memref<*xi32>
    gpu.host_unregister %weights_any : memref<*xi32>
    gpu.host_unregister %none_any : memref<*xi32>
    gpu.host_unregister %rows_any : memref<*xi32>
    return
  }
}
