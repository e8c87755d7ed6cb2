// REQUIRES: llvm-route, cpu
// RUN: mlir-opt %s %{general} --spirv-ext=+SPV_KHR_bfloat16 \
// RUN:   | refused env MGPU_EMULATE=off mlir-runner %{libraries} 2>&1 | FileCheck %s

// Intel's CPU device has no bf16 type, so without emulation the module is refused.

// CHECK: mgpu: {{.*}}needs the bf16 type

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @store(%x: bf16, %out: memref<bf16>) kernel {
      memref.store %x, %out[] : memref<bf16>
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %x = arith.constant 1.0 : bf16
    %out = gpu.alloc host_shared () : memref<bf16>
    gpu.launch_func @kernels::@store blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%x : bf16, %out : memref<bf16>)
    return
  }
}
