// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// Two streams are joined into a third, which reads their results. The compiler destroys the
// events before they fire, and never destroys the first two streams.

// CHECK: ( 9, 18, 27, 36 )
// CHECK-NEXT: ( 3, 6, 9, 12 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @triple(%data: memref<4xi32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %three = arith.constant 3 : i32
      %i = gpu.thread_id x
      %x = memref.load %data[%i] : memref<4xi32>
      %y = arith.muli %x, %three : i32
      memref.store %y, %data[%i] : memref<4xi32>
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
    %a = gpu.alloc host_shared () : memref<4xi32>
    %b = gpu.alloc host_shared () : memref<4xi32>
    %a_seen = memref.alloc() : memref<4xi32>
    %b_seen = memref.alloc() : memref<4xi32>
    vector.store %start, %a[%c0] : memref<4xi32>, vector<4xi32>
    vector.store %start, %b[%c0] : memref<4xi32>, vector<4xi32>
    %a0 = gpu.wait async
    %a1 = gpu.launch_func async [%a0] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%a : memref<4xi32>)
    %a2 = gpu.launch_func async [%a1] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%a : memref<4xi32>)
    %b0 = gpu.wait async
    %b1 = gpu.launch_func async [%b0] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%b : memref<4xi32>)
    %joined = gpu.wait async [%a2, %b1]
    %t1 = gpu.memcpy async [%joined] %a_seen, %a : memref<4xi32>, memref<4xi32>
    %t2 = gpu.memcpy async [%t1] %b_seen, %b : memref<4xi32>, memref<4xi32>
    gpu.wait [%t2]
    func.call @show(%a_seen) : (memref<4xi32>) -> ()
    func.call @show(%b_seen) : (memref<4xi32>) -> ()
    return
  }
}
