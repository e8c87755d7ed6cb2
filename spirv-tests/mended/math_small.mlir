// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// expm1 of a tiny number is that number.
// CHECK: ( 1000, 2000, 3000, 4000 )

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
    %xf = arith.sitofp %x : i32 to f32
    %c1p0em8_f32 = arith.constant 1.0e-8 : f32
    %c1p0e8_f32 = arith.constant 1.0e8 : f32
    %c1000p0_f32 = arith.constant 1000.0 : f32
    %y = arith.mulf %xf, %c1p0em8_f32 : f32
    %m = math.expm1 %y : f32
    %e = arith.mulf %m, %c1p0e8_f32 : f32
    %k = arith.mulf %e, %c1000p0_f32 : f32
    %w = math.round %k : f32
    %r = arith.fptosi %w : f32 to i32
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
