// RUN: %if llvm-route %{ mgpu run %s | FileCheck %s %} \
// RUN: %else %{ refused mgpu run %s 2>&1 | FileCheck %s --check-prefix=SPIRV %}

// maximumf must pass a NaN on.
// SPIRV: reduce_nan.mlir:{{.*}} gpu.all_reduce: the spirv pipeline would drop a NaN
// CHECK: ( 1, 1, 1, 1 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %c2_i32 = arith.constant 2 : i32
    %nan = arith.constant 0x7FC00000 : f32
    %f = arith.sitofp %x : i32 to f32
    %hit = arith.cmpi eq, %x, %c2_i32 : i32
    %v = arith.select %hit, %nan, %f : f32
    %m = gpu.all_reduce maximumf %v uniform {} : (f32) -> f32
    %u = arith.cmpf uno, %m, %m : f32
    %r = arith.extui %u : i1 to i32
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
