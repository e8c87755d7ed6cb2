// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: mlir-opt %s %{spirv} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s %}

// A buffer is registered again and again: 50 times with unregistering, 50 times without, and 50
// times as a new allocation. Each round triples what the host has just written.

// CHECK-COUNT-3: {{^}}3675{{$}}

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int8, Int64], []>, #spirv.resource_limits<>>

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
  func.func @round(%data: memref<4xi32>, %n: index, %unregister: i1) -> i32 {
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %data_any = memref.cast %data : memref<4xi32> to memref<*xi32>
    gpu.host_register %data_any : memref<*xi32>
    %value = arith.index_cast %n : index to i32
    memref.store %value, %data[%c3] : memref<4xi32>
    gpu.launch_func @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%data : memref<4xi32>)
    scf.if %unregister {
      gpu.host_unregister %data_any : memref<*xi32>
    }
    %tripled = memref.load %data[%c3] : memref<4xi32>
    return %tripled : i32
  }
  func.func @rounds(%unregister: i1, %reallocate: i1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c50 = arith.constant 50 : index
    %zero = arith.constant 0 : i32
    %kept = memref.alloc() : memref<4xi32>
    %total = scf.for %n = %c0 to %c50 step %c1 iter_args(%sum = %zero) -> i32 {
      %new = memref.alloc() : memref<4xi32>
      %data = arith.select %reallocate, %new, %kept : memref<4xi32>
      %tripled = func.call @round(%data, %n, %unregister) : (memref<4xi32>, index, i1) -> i32
      memref.dealloc %new : memref<4xi32>
      %more = arith.addi %sum, %tripled : i32
      scf.yield %more : i32
    }
    vector.print %total : i32
    return
  }
  func.func @main() {
    %yes = arith.constant true
    %no = arith.constant false
    func.call @rounds(%yes, %no) : (i1, i1) -> ()
    func.call @rounds(%no, %no) : (i1, i1) -> ()
    func.call @rounds(%no, %yes) : (i1, i1) -> ()
    return
  }
}
