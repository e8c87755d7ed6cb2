// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// The last lane of vectors of every length. The host stores three lanes, where a device has four.

// CHECK: ( 2, 3, 4, 8, 16 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int8, Int16, Int64, Vector16], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @echo(%two: vector<2xi8>, %three: vector<3xi32>, %four: vector<4xi16>,
                   %eight: vector<8xi64>, %sixteen: vector<16xi32>, %seen: memref<5xi64>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      %end_two = vector.extract %two[1] : i8 from vector<2xi8>
      %wide_two = arith.extsi %end_two : i8 to i64
      memref.store %wide_two, %seen[%c0] : memref<5xi64>
      %end_three = vector.extract %three[2] : i32 from vector<3xi32>
      %wide_three = arith.extsi %end_three : i32 to i64
      memref.store %wide_three, %seen[%c1] : memref<5xi64>
      %end_four = vector.extract %four[3] : i16 from vector<4xi16>
      %wide_four = arith.extsi %end_four : i16 to i64
      memref.store %wide_four, %seen[%c2] : memref<5xi64>
      %end_eight = vector.extract %eight[7] : i64 from vector<8xi64>
      memref.store %end_eight, %seen[%c3] : memref<5xi64>
      %end_sixteen = vector.extract %sixteen[15] : i32 from vector<16xi32>
      %wide_sixteen = arith.extsi %end_sixteen : i32 to i64
      memref.store %wide_sixteen, %seen[%c4] : memref<5xi64>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %two = arith.constant dense<[1, 2]> : vector<2xi8>
    %three = arith.constant dense<[1, 2, 3]> : vector<3xi32>
    %four = arith.constant dense<[1, 2, 3, 4]> : vector<4xi16>
    %eight = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8]> : vector<8xi64>
    %sixteen = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]> : vector<16xi32>
    %seen = gpu.alloc host_shared () : memref<5xi64>
    gpu.launch_func @kernels::@echo blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%two : vector<2xi8>, %three : vector<3xi32>, %four : vector<4xi16>,
             %eight : vector<8xi64>, %sixteen : vector<16xi32>, %seen : memref<5xi64>)
    %values = vector.load %seen[%c0] : memref<5xi64>, vector<5xi64>
    vector.print %values : vector<5xi64>
    return
  }
}
