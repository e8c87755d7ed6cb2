// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s
// RUN: mgpu run %s | FileCheck %s

// Two kernels in one module. @other is never launched, yet its guard turns that of @fill around.
// CHECK: [7, 7, 7, 7, 7, 0, 0, 0]
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @other(%m: memref<8xi32>, %n: index) kernel {
      %t = gpu.thread_id x
      %c0 = arith.constant 0 : index
      %left = arith.subi %n, %t : index
      %some = arith.cmpi sgt, %left, %c0 : index
      scf.if %some {
        %v = arith.constant 1 : i32
        memref.store %v, %m[%t] : memref<8xi32>
      }
      gpu.return
    }
    gpu.func @fill(%m: memref<8xi32>, %n: index) kernel {
      %t = gpu.thread_id x
      %in = arith.cmpi slt, %t, %n : index
      scf.if %in {
        %v = arith.constant 7 : i32
        memref.store %v, %m[%t] : memref<8xi32>
      }
      gpu.return
    }
  }
  func.func private @printMemrefI32(memref<*xi32>)
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c5 = arith.constant 5 : index
    %c8 = arith.constant 8 : index
    %zero = arith.constant 0 : i32
    %m = gpu.alloc host_shared () : memref<8xi32>
    affine.for %i = 0 to 8 { memref.store %zero, %m[%i] : memref<8xi32> }
    gpu.launch_func @kernels::@fill blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1) args(%m : memref<8xi32>, %c5 : index)
    %u = memref.cast %m : memref<8xi32> to memref<*xi32>
    call @printMemrefI32(%u) : (memref<*xi32>) -> ()
    return
  }
}
