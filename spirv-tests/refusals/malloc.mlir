// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// memref.alloc in a kernel imports malloc. Intel's CPU driver would link it, and give garbage.

// CHECK: mgpu: {{.*}}allocates{{.*}}malloc

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @allocates(%n: index, %out: memref<index>) kernel {
      %heap = memref.alloc(%n) : memref<?xf32>
      %address = memref.extract_aligned_pointer_as_index %heap : memref<?xf32> -> index
      memref.store %address, %out[] : memref<index>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %out = gpu.alloc host_shared () : memref<index>
    gpu.launch_func @kernels::@allocates blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%c1 : index, %out : memref<index>)
    return
  }
}
