// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// A constant goes to the device, through a kernel, to another device buffer and back. Both fills
// are read back too.

// CHECK: ( 3, 6, 9, 12 )
// CHECK-NEXT: ( -7, -7, -7, -7 )
// CHECK-NEXT: ( 300, 300, 300 )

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
  memref.global "private" constant @input : memref<4xi32> = dense<[1, 2, 3, 4]>
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %word = arith.constant -7 : i32
    %short = arith.constant 300 : i16
    %input = memref.get_global @input : memref<4xi32>
    %tripled = memref.alloc() : memref<4xi32>
    %words = memref.alloc() : memref<4xi32>
    %shorts = memref.alloc() : memref<3xi16>
    %t0 = gpu.wait async
    %a, %t1 = gpu.alloc async [%t0] () : memref<4xi32>
    %b, %t2 = gpu.alloc async [%t1] () : memref<4xi32>
    %c, %t3 = gpu.alloc async [%t2] () : memref<3xi16>
    %t4 = gpu.memcpy async [%t3] %a, %input : memref<4xi32>, memref<4xi32>
    %t5 = gpu.launch_func async [%t4] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%a : memref<4xi32>)
    %t6 = gpu.memcpy async [%t5] %b, %a : memref<4xi32>, memref<4xi32>
    %t7 = gpu.memset async [%t6] %a, %word : memref<4xi32>, i32
    %t8 = gpu.memset async [%t7] %c, %short : memref<3xi16>, i16
    %t9 = gpu.memcpy async [%t8] %tripled, %b : memref<4xi32>, memref<4xi32>
    %t10 = gpu.memcpy async [%t9] %words, %a : memref<4xi32>, memref<4xi32>
    %t11 = gpu.memcpy async [%t10] %shorts, %c : memref<3xi16>, memref<3xi16>
    gpu.wait [%t11]
    func.call @show(%tripled) : (memref<4xi32>) -> ()
    func.call @show(%words) : (memref<4xi32>) -> ()
    %filled = vector.load %shorts[%c0] : memref<3xi16>, vector<3xi16>
    vector.print %filled : vector<3xi16>
    return
  }
}
