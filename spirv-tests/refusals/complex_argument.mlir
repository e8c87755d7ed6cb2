// REQUIRES: llvm-route, cpu
// RUN: mlir-opt %s %{general} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// complex<f32> is a struct passed by value, on which Intel's CPU driver crashes.

// CHECK: mgpu: {{.*}}real_part{{.*}}struct<f32, f32>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @real_part(%z: complex<f32>, %out: memref<f32>) kernel {
      %re = complex.re %z : complex<f32>
      memref.store %re, %out[] : memref<f32>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %z = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
    %out = gpu.alloc host_shared () : memref<f32>
    gpu.launch_func @kernels::@real_part blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%z : complex<f32>, %out : memref<f32>)
    return
  }
}
