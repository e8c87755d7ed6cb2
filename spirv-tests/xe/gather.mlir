// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Lane-level XeGPU: a gather and a scatter copy 16 numbers.
// CHECK: [{{(2.5, ){15}2.5}}]
module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @copy(%from: memref<16xf32>, %to: memref<16xf32>) kernel {
      %t = gpu.thread_id x
      %at = vector.broadcast %t : index to vector<1xindex>
      %on = arith.constant dense<true> : vector<1xi1>
      %v = xegpu.load %from[%at], %on : memref<16xf32>, vector<1xindex>, vector<1xi1> -> vector<1xf32>
      xegpu.store %v, %to[%at], %on : vector<1xf32>, memref<16xf32>, vector<1xindex>, vector<1xi1>
      gpu.return
    }
  }
  func.func private @printMemrefF32(memref<*xf32>)
  func.func @main() {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %n = arith.constant 16 : index
    %x = arith.constant 2.5 : f32
    %host = memref.alloc() : memref<16xf32>
    scf.for %i = %zero to %n step %one { memref.store %x, %host[%i] : memref<16xf32> }
    %from = gpu.alloc () : memref<16xf32>
    %to = gpu.alloc () : memref<16xf32>
    gpu.memcpy %from, %host : memref<16xf32>, memref<16xf32>
    gpu.launch_func @device::@copy blocks in (%one, %one, %one) threads in (%n, %one, %one) args(%from : memref<16xf32>, %to : memref<16xf32>)
    %back = memref.alloc() : memref<16xf32>
    gpu.memcpy %back, %to : memref<16xf32>, memref<16xf32>
    %any = memref.cast %back : memref<16xf32> to memref<*xf32>
    call @printMemrefF32(%any) : (memref<*xf32>) -> ()
    return
  }
}
