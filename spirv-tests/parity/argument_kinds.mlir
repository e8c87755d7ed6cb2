// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A plain !llvm.ptr argument.
// CHECK: ( 3, 6, 9, 12 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  %at = memref.extract_aligned_pointer_as_index %in : memref<4xi32> -> index
  %bits = arith.index_cast %at : index to i64
  %p = llvm.inttoptr %bits : i64 to !llvm.ptr
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %e = llvm.getelementptr %p[2] : (!llvm.ptr) -> !llvm.ptr, i32
    %v = llvm.load %e : !llvm.ptr -> i32
    %r = arith.muli %v, %x : i32
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
