// RUN: mlir-opt %s %{spirv} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// A column of a matrix is not one range of memory.

// CHECK: mgpu: {{.*}}contiguous

func.func @main() {
  %matrix = memref.alloc() : memref<4x4xi32>
  %column = memref.subview %matrix[0, 0] [4, 1] [1, 1] : memref<4x4xi32> to memref<4xi32, strided<[4]>>
  %any = memref.cast %column : memref<4xi32, strided<[4]>> to memref<*xi32>
  gpu.host_register %any : memref<*xi32>
  return
}
