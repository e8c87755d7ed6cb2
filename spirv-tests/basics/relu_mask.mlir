// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// A ReLU in two kernels, from two modules, with an i1 mask between them. Call n sees
// (n - 49.5, 49.5 - n, n, -n), and the results of 100 calls are added up.

// CHECK: ( 1250, 1250, 4950, 0 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int8, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @compare {
    gpu.func @kernel(%in: memref<4xf32>, %mask: memref<4xi1>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %zero = arith.constant 0.0 : f32
      %i = gpu.block_id x
      %x = memref.load %in[%i] : memref<4xf32>
      %positive = arith.cmpf ogt, %x, %zero : f32
      memref.store %positive, %mask[%i] : memref<4xi1>
      gpu.return
    }
  }
  gpu.module @select {
    gpu.func @kernel(%in: memref<4xf32>, %mask: memref<4xi1>, %out: memref<4xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %zero = arith.constant 0.0 : f32
      %i = gpu.block_id x
      %x = memref.load %in[%i] : memref<4xf32>
      %positive = memref.load %mask[%i] : memref<4xi1>
      %y = arith.select %positive, %x, %zero : f32
      memref.store %y, %out[%i] : memref<4xf32>
      gpu.return
    }
  }
  func.func @relu(%x: vector<4xf32>) -> vector<4xf32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %in = gpu.alloc host_shared () : memref<4xf32>
    %mask = gpu.alloc host_shared () : memref<4xi1>
    %out = gpu.alloc host_shared () : memref<4xf32>
    vector.store %x, %in[%c0] : memref<4xf32>, vector<4xf32>
    gpu.launch_func @compare::@kernel blocks in (%c4, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%in : memref<4xf32>, %mask : memref<4xi1>)
    gpu.launch_func @select::@kernel blocks in (%c4, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%in : memref<4xf32>, %mask : memref<4xi1>, %out : memref<4xf32>)
    %y = vector.load %out[%c0] : memref<4xf32>, vector<4xf32>
    %t0 = gpu.wait async
    %t1 = gpu.dealloc async [%t0] %in : memref<4xf32>
    %t2 = gpu.dealloc async [%t1] %mask : memref<4xi1>
    %t3 = gpu.dealloc async [%t2] %out : memref<4xf32>
    gpu.wait [%t3]
    return %y : vector<4xf32>
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c100 = arith.constant 100 : index
    %zeros = arith.constant dense<0.0> : vector<4xf32>
    %first = arith.constant dense<[-49.5, 49.5, 0.0, 0.0]> : vector<4xf32>
    %step = arith.constant dense<[1.0, -1.0, 1.0, -1.0]> : vector<4xf32>
    %total, %last = scf.for %n = %c0 to %c100 step %c1 iter_args(%sum = %zeros, %x = %first)
        -> (vector<4xf32>, vector<4xf32>) {
      %y = func.call @relu(%x) : (vector<4xf32>) -> vector<4xf32>
      %more = arith.addf %sum, %y : vector<4xf32>
      %next = arith.addf %x, %step : vector<4xf32>
      scf.yield %more, %next : vector<4xf32>, vector<4xf32>
    }
    vector.print %total : vector<4xf32>
    return
  }
}
