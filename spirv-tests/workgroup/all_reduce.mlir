// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s

// Workgroup-wide sum and maximum of t + 100b over three blocks of 40 threads, a size that no
// common subgroup width above 8 divides. The last thread reports.

// CHECK: ( 780, 4780, 8780 )
// CHECK-NEXT: ( 39, 139, 239 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64, Groups], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @reduce(%sums: memref<3xi32>, %peaks: memref<3xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %c39 = arith.constant 39 : index
      %c100 = arith.constant 100 : index
      %t = gpu.thread_id x
      %b = gpu.block_id x
      %base = arith.muli %b, %c100 : index
      %at = arith.addi %base, %t : index
      %int = arith.index_cast %at : index to i32
      %float = arith.sitofp %int : i32 to f32
      %sum = gpu.all_reduce add %int uniform {} : (i32) -> i32
      %peak = gpu.all_reduce maxnumf %float uniform {} : (f32) -> f32
      %reports = arith.cmpi eq, %t, %c39 : index
      scf.if %reports {
        memref.store %sum, %sums[%b] : memref<3xi32>
        memref.store %peak, %peaks[%b] : memref<3xf32>
      }
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c40 = arith.constant 40 : index
    %sums = gpu.alloc host_shared () : memref<3xi32>
    %peaks = gpu.alloc host_shared () : memref<3xf32>
    gpu.launch_func @kernels::@reduce blocks in (%c3, %c1, %c1) threads in (%c40, %c1, %c1)
        args(%sums : memref<3xi32>, %peaks : memref<3xf32>)
    %s = vector.load %sums[%c0] : memref<3xi32>, vector<3xi32>
    %p = vector.load %peaks[%c0] : memref<3xf32>, vector<3xf32>
    vector.print %s : vector<3xi32>
    vector.print %p : vector<3xf32>
    return
  }
}
