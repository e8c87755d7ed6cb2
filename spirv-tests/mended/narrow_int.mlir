// RUN: %if llvm-route %{ mgpu run %s | FileCheck %s %} \
// RUN: %else %{ refused mgpu run %s 2>&1 | FileCheck %s --check-prefix=SPIRV %}

// Unpacking a signed 4-bit weight.
// SPIRV: narrow_int.mlir:{{.*}} arith.trunci: the spirv pipeline takes i4 for another type
// CHECK: ( 5, -6, -1, 4, -7, -2 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 6 : index
  %in = gpu.alloc host_shared () : memref<6xi32>
  %out = gpu.alloc host_shared () : memref<6xf32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6]> : vector<6xi32>
  vector.store %counting, %in[%zero] : memref<6xi32>, vector<6xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<6xi32>
    %c37_i32 = arith.constant 37 : i32
    %b = arith.muli %x, %c37_i32 : i32
    %q = arith.trunci %b : i32 to i4
    %r = arith.sitofp %q : i4 to f32
    memref.store %r, %out[%t] : memref<6xf32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<6xf32>, vector<6xf32>
  vector.print %result : vector<6xf32>
  return
}
