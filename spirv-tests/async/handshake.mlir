// REQUIRES: llvm-route, cpu
// RUN: mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s

// Two kernels on two streams each raise a flag and then wait for the other's, for a bounded time.
// Both see it only if the streams really run side by side.

// CHECK: ( 1, 1, 1, 1 )

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // The first two cells are the flags, and the last two say whether each kernel saw the other's.
    gpu.func @meet(%cells: memref<4xi32>, %me: index, %other: index) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %patience = arith.constant 2000000000 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %old = memref.atomic_rmw addi %one, %cells[%me] : (i32, memref<4xi32>) -> i32
      %tries, %seen = scf.while (%n = %c0) : (index) -> (index, i32) {
        %flag = memref.atomic_rmw maxs %zero, %cells[%other] : (i32, memref<4xi32>) -> i32
        %absent = arith.cmpi eq, %flag, %zero : i32
        %patient = arith.cmpi ult, %n, %patience : index
        %again = arith.andi %absent, %patient : i1
        scf.condition(%again) %n, %flag : index, i32
      } do {
      ^bb0(%n: index, %flag: i32):
        %next = arith.addi %n, %c1 : index
        scf.yield %next : index
      }
      %report = arith.addi %me, %c2 : index
      memref.store %seen, %cells[%report] : memref<4xi32>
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
    %start = arith.constant dense<0> : vector<4xi32>
    %cells = gpu.alloc host_shared () : memref<4xi32>
    vector.store %start, %cells[%c0] : memref<4xi32>, vector<4xi32>
    %a0 = gpu.wait async
    %b0 = gpu.wait async
    %a1 = gpu.launch_func async [%a0] @kernels::@meet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%cells : memref<4xi32>, %c0 : index, %c1 : index)
    %b1 = gpu.launch_func async [%b0] @kernels::@meet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%cells : memref<4xi32>, %c1 : index, %c0 : index)
    gpu.wait [%a1, %b1]
    func.call @show(%cells) : (memref<4xi32>) -> ()
    return
  }
}
