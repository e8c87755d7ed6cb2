// Copies data to device memory, squares it there, and copies it back. Each op waits for the token
// of the one before it, so the host blocks only once, at the end.
//
//   mgpu run examples/device_memory.mlir
//
// CHECK: ( 1, 4, 9, 16 )

module attributes {gpu.container_module} {
  memref.global "private" constant @input : memref<4xi32> = dense<[1, 2, 3, 4]>

  gpu.module @kernels {
    gpu.func @square(%data: memref<4xi32>) kernel {
      %i = gpu.thread_id x
      %x = memref.load %data[%i] : memref<4xi32>
      %square = arith.muli %x, %x : i32
      memref.store %square, %data[%i] : memref<4xi32>
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %input = memref.get_global @input : memref<4xi32>
    %output = memref.alloca() : memref<4xi32>

    %ready = gpu.wait async
    %data, %allocated = gpu.alloc async [%ready] () : memref<4xi32>
    %sent = gpu.memcpy async [%allocated] %data, %input : memref<4xi32>, memref<4xi32>
    %squared = gpu.launch_func async [%sent] @kernels::@square
        blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1) args(%data : memref<4xi32>)
    %received = gpu.memcpy async [%squared] %output, %data : memref<4xi32>, memref<4xi32>
    %freed = gpu.dealloc async [%received] %data : memref<4xi32>
    gpu.wait [%freed]

    %result = vector.load %output[%c0] : memref<4xi32>, vector<4xi32>
    vector.print %result : vector<4xi32>
    return
  }
}
