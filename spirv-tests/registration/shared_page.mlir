// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: mlir-opt %s %{spirv} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s %}

// Three neighbours in one registered page: two streams write the first and the second, while the
// host writes the third.

// CHECK: ( 3, 6, 9, 12 )
// CHECK-NEXT: ( 3, 6, 9, 12 )
// CHECK-NEXT: ( 8, 8, 8, 8 )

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
    %c16 = arith.constant 16 : index
    %c32 = arith.constant 32 : index
    %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
    %eights = arith.constant dense<8> : vector<4xi32>
    %bytes = memref.alloc() {alignment = 64} : memref<48xi8>
    %a = memref.view %bytes[%c0][] : memref<48xi8> to memref<4xi32>
    %b = memref.view %bytes[%c16][] : memref<48xi8> to memref<4xi32>
    %c = memref.view %bytes[%c32][] : memref<48xi8> to memref<4xi32>
    vector.store %start, %a[%c0] : memref<4xi32>, vector<4xi32>
    vector.store %start, %b[%c0] : memref<4xi32>, vector<4xi32>
    vector.store %start, %c[%c0] : memref<4xi32>, vector<4xi32>
    %a_any = memref.cast %a : memref<4xi32> to memref<*xi32>
    gpu.host_register %a_any : memref<*xi32>
    %b_any = memref.cast %b : memref<4xi32> to memref<*xi32>
    gpu.host_register %b_any : memref<*xi32>
    %bytes_any = memref.cast %bytes : memref<48xi8> to memref<*xi8>
    gpu.host_register %bytes_any : memref<*xi8>
    %first = gpu.wait async
    %second = gpu.wait async
    %a_done = gpu.launch_func async [%first] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%a : memref<4xi32>)
    %b_done = gpu.launch_func async [%second] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%b : memref<4xi32>)
    vector.store %eights, %c[%c0] : memref<4xi32>, vector<4xi32>
    gpu.wait [%a_done, %b_done]
    func.call @show(%a) : (memref<4xi32>) -> ()
    func.call @show(%b) : (memref<4xi32>) -> ()
    func.call @show(%c) : (memref<4xi32>) -> ()
    return
  }
}
