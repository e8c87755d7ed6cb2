// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s
// RUN: env MGPU_LOG=1 mgpu run %s 2>&1 | FileCheck %s --check-prefix=LOG

// Shared and device buffers of a new size in each round, with no tokens, beside a fill that has
// tokens of its own. Round n adds n sevens to n ones.

// CHECK: {{^}}8{{$}}
// CHECK-NEXT: {{^}}16{{$}}
// CHECK-NEXT: {{^}}24{{$}}

// LOG-COUNT-9: mgpuMemFree({{.*}}{{0x0|NULL}})

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %seven = arith.constant 7 : i32
  scf.for %n = %c1 to %c4 step %c1 {
    %shared = gpu.alloc host_shared (%n) : memref<?xi32>
    %result = gpu.alloc host_shared (%n) : memref<?xi32>
    %device = gpu.alloc (%n) : memref<?xi32>
    gpu.memset %shared, %one : memref<?xi32>, i32
    %ready = gpu.wait async
    %filled = gpu.memset async [%ready] %device, %seven : memref<?xi32>, i32
    gpu.wait [%filled]
    gpu.launch blocks(%i, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      %x = memref.load %shared[%i] : memref<?xi32>
      %y = memref.load %device[%i] : memref<?xi32>
      %z = arith.addi %x, %y : i32
      memref.store %z, %device[%i] : memref<?xi32>
      gpu.terminator
    }
    gpu.dealloc %shared : memref<?xi32>
    gpu.memcpy %result, %device : memref<?xi32>, memref<?xi32>
    gpu.dealloc %device : memref<?xi32>
    %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> i32 {
      %x = memref.load %result[%i] : memref<?xi32>
      %more = arith.addi %sum, %x : i32
      scf.yield %more : i32
    }
    gpu.dealloc %result : memref<?xi32>
    vector.print %total : i32
  }
  return
}
