// RUN: mlir-opt %s --gpu-lower-to-xevm-pipeline="xegpu-op-level=lane%{format}" -o %t
// RUN: mlir-runner %t --shared-libs=%mlir_sycl_runtime --shared-libs=%mlir_runner_utils \
// RUN:   --shared-libs=%mlir_c_runner_utils --entry-point-result=void | FileCheck %s
// RUN: mlir-runner %t --shared-libs=%mlir_levelzero_runtime --shared-libs=%mlir_runner_utils \
// RUN:   --shared-libs=%mlir_c_runner_utils --entry-point-result=void | FileCheck %s

// CHECK: 49

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @square(%squares: memref<8xi32>) kernel {
      %i = gpu.thread_id x
      %x = arith.index_cast %i : index to i32
      %square = arith.muli %x, %x : i32
      memref.store %square, %squares[%i] : memref<8xi32>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c7 = arith.constant 7 : index
    %c8 = arith.constant 8 : index
    %squares = gpu.alloc () : memref<8xi32>
    gpu.launch_func @kernels::@square blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1)
        args(%squares : memref<8xi32>)
    %host = memref.alloc() : memref<8xi32>
    gpu.memcpy %host, %squares : memref<8xi32>, memref<8xi32>
    %last = memref.load %host[%c7] : memref<8xi32>
    vector.print %last : i32
    return
  }
}
