// REQUIRES: llvm-route, results
// RUN: mlir-opt %s %{spaces} | refused MGPU_CHECK=1 mlir-runner %{libraries} 2>&1 | FileCheck %s
// RUN: mlir-opt %s %{spaces} | env MGPU_CHECK=1 MGPU_LOCAL_MEMORY=48K mlir-runner %{libraries} | FileCheck %s --check-prefix=ROOM

// The index comes from memory, so nothing in the module tells that the array has 40,000 bytes.

// CHECK: kernel `main_kernel` went out of bounds of the 32768 bytes of workgroup memory
// CHECK: raise MGPU_LOCAL_MEMORY
// ROOM: 9999

func.func @main() {
  %c1 = arith.constant 1 : index
  %last = arith.constant 9999 : i32
  %cell = gpu.alloc host_shared () : memref<i32>
  memref.store %last, %cell[] : memref<i32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
             workgroup(%array : memref<10000xi32, #gpu.address_space<workgroup>>) {
    %value = memref.load %cell[] : memref<i32>
    %at = arith.index_cast %value : i32 to index
    memref.store %value, %array[%at] : memref<10000xi32, #gpu.address_space<workgroup>>
    gpu.barrier
    %back = memref.load %array[%at] : memref<10000xi32, #gpu.address_space<workgroup>>
    memref.store %back, %cell[] : memref<i32>
    gpu.terminator
  }
  %result = memref.load %cell[] : memref<i32>
  vector.print %result : i32
  return
}
