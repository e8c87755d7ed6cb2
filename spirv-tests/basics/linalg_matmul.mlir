// REQUIRES: llvm-route
// RUN: mlir-opt %s %{linalg} | mlir-runner %{libraries} | FileCheck %s

// A tensor matmul whose operands and result all sit in shared allocations, so any device can
// reach them. The fill and the product are one kernel each.

// CHECK: ( -16, 12 )
// CHECK-NEXT: ( 8, 4 )
// CHECK-NEXT: ( 32, -4 )

memref.global "private" constant @left : memref<3x4xi32> = dense<[[-5, -4, -3, -2], [-1, 0, 1, 2], [3, 4, 5, 6]]>
memref.global "private" constant @right : memref<4x2xi32> = dense<[[0, -2], [1, -1], [2, 0], [3, 1]]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %left = memref.get_global @left : memref<3x4xi32>
  %right = memref.get_global @right : memref<4x2xi32>
  %a_mem = gpu.alloc host_shared () : memref<3x4xi32>
  %b_mem = gpu.alloc host_shared () : memref<4x2xi32>
  %c_mem = gpu.alloc host_shared () : memref<3x2xi32>
  memref.copy %left, %a_mem : memref<3x4xi32> to memref<3x4xi32>
  memref.copy %right, %b_mem : memref<4x2xi32> to memref<4x2xi32>
  %a = bufferization.to_tensor %a_mem restrict : memref<3x4xi32> to tensor<3x4xi32>
  %b = bufferization.to_tensor %b_mem restrict : memref<4x2xi32> to tensor<4x2xi32>
  %c = bufferization.to_tensor %c_mem restrict writable : memref<3x2xi32> to tensor<3x2xi32>
  %cleared = linalg.fill ins(%zero : i32) outs(%c : tensor<3x2xi32>) -> tensor<3x2xi32>
  %product = linalg.matmul ins(%a, %b : tensor<3x4xi32>, tensor<4x2xi32>)
                           outs(%cleared : tensor<3x2xi32>) -> tensor<3x2xi32>
  scf.for %r = %c0 to %c3 step %c1 {
    %row = vector.transfer_read %product[%r, %c0], %zero : tensor<3x2xi32>, vector<2xi32>
    vector.print %row : vector<2xi32>
  }
  return
}
