// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// LLVM emits a vector type that SPIR-V does not have.

// CHECK: mgpu: {{.*}}last_lane{{.*}}vector<5xf32>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @last_lane(%v: vector<5xf32>, %out: memref<f32>) kernel {
      %x = vector.extract %v[4] : f32 from vector<5xf32>
      memref.store %x, %out[] : memref<f32>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %v = arith.constant dense<1.0> : vector<5xf32>
    %out = gpu.alloc host_shared () : memref<f32>
    gpu.launch_func @kernels::@last_lane blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%v : vector<5xf32>, %out : memref<f32>)
    return
  }
}
