// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s

// A memref.global in workgroup memory keeps its size, and needs nothing from the launch.

// CHECK: ( 4, 3, 2, 1 )

module attributes {gpu.container_module} {
  gpu.module @kernels {
    memref.global "private" @tile : memref<4xi32, 3> = uninitialized
    gpu.func @reverse(%data: memref<4xi32>) kernel {
      %c3 = arith.constant 3 : index
      %tile = memref.get_global @tile : memref<4xi32, 3>
      %t = gpu.thread_id x
      %other = arith.subi %c3, %t : index
      %mine = memref.load %data[%t] : memref<4xi32>
      memref.store %mine, %tile[%t] : memref<4xi32, 3>
      gpu.barrier
      %theirs = memref.load %tile[%other] : memref<4xi32, 3>
      memref.store %theirs, %data[%t] : memref<4xi32>
      gpu.return
    }
  }
  func.func @show(%data: memref<4xi32>) {
    %c0 = arith.constant 0 : index
    %values = vector.load %data[%c0] : memref<4xi32>, vector<4xi32>
    vector.print %values : vector<4xi32>
    return
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
    %data = gpu.alloc host_shared () : memref<4xi32>
    vector.store %start, %data[%c0] : memref<4xi32>, vector<4xi32>
    gpu.launch_func @kernels::@reverse blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%data : memref<4xi32>)
    func.call @show(%data) : (memref<4xi32>) -> ()
    return
  }
}
