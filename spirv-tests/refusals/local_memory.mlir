// REQUIRES: llvm-route
// RUN: mlir-opt %s %{spaces} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// No device has a gigabyte of workgroup memory.

// CHECK: mgpu: {{.*}}greedy{{.*}}{{local|workgroup}} memory

!Bytes = memref<?xi8, #gpu.address_space<workgroup>>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @greedy(%i: index, %out: memref<i8>) kernel {
      %bytes = gpu.dynamic_shared_memory : !Bytes
      %byte = memref.load %bytes[%i] : !Bytes
      memref.store %byte, %out[] : memref<i8>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %size = arith.constant 1073741824 : i32
    %out = gpu.alloc host_shared () : memref<i8>
    gpu.launch_func @kernels::@greedy blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) dynamic_shared_memory_size %size
        args(%c1 : index, %out : memref<i8>)
    return
  }
}
