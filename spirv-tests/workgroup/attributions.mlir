// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s

// Two static workgroup buffers. Each becomes a trailing Workgroup pointer parameter that has no
// entry in the launch's argument array and no size in the SPIR-V; the launch names no size either.
// Thread t of block b reads squares[7 - t] + tags[(t + 1) % 8], with tags[t] = 100b + t.

// CHECK: ( 50, 38, 28, 20, 14, 10, 8, 0 )
// CHECK-NEXT: ( 150, 138, 128, 120, 114, 110, 108, 100 )

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @swap(%out: memref<2x8xindex>)
        workgroup(%squares: memref<8xindex, 3>, %tags: memref<8xindex, 3>) kernel {
      %c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %c100 = arith.constant 100 : index
      %t = gpu.thread_id x
      %b = gpu.block_id x
      %square = arith.muli %t, %t : index
      %base = arith.muli %b, %c100 : index
      %tag = arith.addi %base, %t : index
      memref.store %square, %squares[%t] : memref<8xindex, 3>
      memref.store %tag, %tags[%t] : memref<8xindex, 3>
      gpu.barrier
      %mirror = arith.subi %c7, %t : index
      %after = arith.addi %t, %c1 : index
      %next = arith.andi %after, %c7 : index
      %x = memref.load %squares[%mirror] : memref<8xindex, 3>
      %y = memref.load %tags[%next] : memref<8xindex, 3>
      %sum = arith.addi %x, %y : index
      memref.store %sum, %out[%b, %t] : memref<2x8xindex>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c8 = arith.constant 8 : index
    %out = gpu.alloc host_shared () : memref<2x8xindex>
    gpu.launch_func @kernels::@swap blocks in (%c2, %c1, %c1) threads in (%c8, %c1, %c1) args(%out : memref<2x8xindex>)
    scf.for %b = %c0 to %c2 step %c1 {
      %row = vector.load %out[%b, %c0] : memref<2x8xindex>, vector<8xindex>
      vector.print %row : vector<8xindex>
    }
    return
  }
}
