// REQUIRES: llvm-route
// RUN: mlir-opt %s %{async} | mlir-runner %{libraries} | FileCheck %s

// Two host threads launch the same kernel with different arguments; a third picks up their
// events and combines the results: 7 stepped 3000000 times minus 8 stepped 1000 times.
// Needs libmlir_async_runtime, and an -O flag on mlir-runner so that the coroutines are split.

// CHECK: {{^}}-922155129{{$}}

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // Steps a linear congruential generator; slow enough for a missing dependency to show.
    gpu.func @churn(%cell: memref<1xi32>, %steps: i32) kernel {
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %scale = arith.constant 1103515245 : i32
      %shift = arith.constant 12345 : i32
      %seed = memref.load %cell[%c0] : memref<1xi32>
      %end = scf.for %i = %zero to %steps step %one iter_args(%x = %seed) -> i32 : i32 {
        %scaled = arith.muli %x, %scale : i32
        %next = arith.addi %scaled, %shift : i32
        scf.yield %next : i32
      }
      memref.store %end, %cell[%c0] : memref<1xi32>
      gpu.return
    }
    gpu.func @subtract(%from: memref<1xi32>, %what: memref<1xi32>) kernel {
      %c0 = arith.constant 0 : index
      %a = memref.load %from[%c0] : memref<1xi32>
      %b = memref.load %what[%c0] : memref<1xi32>
      %d = arith.subi %a, %b : i32
      memref.store %d, %from[%c0] : memref<1xi32>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %seven = arith.constant 7 : i32
    %eight = arith.constant 8 : i32
    %few = arith.constant 1000 : i32
    %many = arith.constant 3000000 : i32
    %host = memref.alloc() : memref<1xi32>
    %a = gpu.alloc () : memref<1xi32>
    %b = gpu.alloc () : memref<1xi32>
    gpu.wait

    %slow = async.execute {
      gpu.memset %a, %seven : memref<1xi32>, i32
      gpu.launch_func @kernels::@churn blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%a : memref<1xi32>, %many : i32)
      async.yield
    }
    %quick = async.execute {
      gpu.memset %b, %eight : memref<1xi32>, i32
      gpu.launch_func @kernels::@churn blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%b : memref<1xi32>, %few : i32)
      async.yield
    }
    %done = async.execute [%slow, %quick] {
      gpu.launch_func @kernels::@subtract blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%a : memref<1xi32>, %b : memref<1xi32>)
      gpu.memcpy %host, %a : memref<1xi32>, memref<1xi32>
      async.yield
    }
    async.await %done : !async.token
    %v = memref.load %host[%c0] : memref<1xi32>
    vector.print %v : i32
    return
  }
}
