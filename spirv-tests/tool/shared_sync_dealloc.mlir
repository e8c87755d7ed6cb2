// RUN: mgpu run %s | FileCheck %s

// Shared memory used without tokens, next to a token-less copy that needs gpu-async-region.
// That pass makes the shared allocation async, which does not lower; without it, MLIR 22 lowers
// neither the copy nor the deallocations. The shared buffer must end in mgpuMemFree(ptr, NULL).

// CHECK: [3.5, 3.5, 3.5, 3.5]

module attributes {gpu.container_module} {
  func.func private @printMemrefF32(memref<*xf32>)

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %one = arith.constant 1.0 : f32
    %step = arith.constant 2.5 : f32
    %shared = gpu.alloc host_shared () : memref<4xf32>
    scf.for %i = %c0 to %c4 step %c1 {
      memref.store %one, %shared[%i] : memref<4xf32>
    }
    %device = gpu.alloc () : memref<4xf32>
    gpu.launch_func @kernels::@shift blocks in (%c4, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%step : f32, %shared : memref<4xf32>, %device : memref<4xf32>)
    %host = memref.alloc() : memref<4xf32>
    gpu.memcpy %host, %device : memref<4xf32>, memref<4xf32>
    gpu.dealloc %device : memref<4xf32>
    gpu.dealloc %shared : memref<4xf32>
    %unranked = memref.cast %host : memref<4xf32> to memref<*xf32>
    call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
    return
  }

  gpu.module @kernels {
    gpu.func @shift(%by: f32, %in: memref<4xf32>, %out: memref<4xf32>) kernel {
      %i = gpu.block_id x
      %value = memref.load %in[%i] : memref<4xf32>
      %sum = arith.addf %value, %by : f32
      memref.store %sum, %out[%i] : memref<4xf32>
      gpu.return
    }
  }
}
