// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// The module names an NVIDIA target, and uses no NVIDIA op.
// CHECK: ( 1, 4, 9, 16 )

module attributes {gpu.container_module} {
gpu.module @kernels [#nvvm.target<chip = "sm_75">] {
  gpu.func @work(%in: memref<4xi32>, %out: memref<4xi32>)  kernel {
    %t = gpu.thread_id x
    %x = memref.load %in[%t] : memref<4xi32>
    %r = arith.muli %x, %x : i32
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.return
  }
}

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch_func @kernels::@work blocks in (%one, %one, %one) threads in (%n, %one, %one) args(%in : memref<4xi32>, %out : memref<4xi32>)
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
}
