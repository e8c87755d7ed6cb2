// RUN: mlir-opt %s %{spirv} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// The buffer was never registered.

// CHECK: mgpu: mgpuMemHostUnregisterMemRef{{.*}}registered

func.func @main() {
  %data = memref.alloc() : memref<4xi32>
  %any = memref.cast %data : memref<4xi32> to memref<*xi32>
  gpu.host_unregister %any : memref<*xi32>
  return
}
