// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A butterfly sum over 32 lanes.
// CHECK: ( 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 32 : index
  %in = gpu.alloc host_shared () : memref<32xi32>
  %out = gpu.alloc host_shared () : memref<32xi32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32]> : vector<32xi32>
  vector.store %counting, %in[%zero] : memref<32xi32>, vector<32xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<32xi32>
    %c1_i32 = arith.constant 1 : i32
    %c16_i32 = arith.constant 16 : i32
    %c2_i32 = arith.constant 2 : i32
    %c32_i32 = arith.constant 32 : i32
    %c4_i32 = arith.constant 4 : i32
    %c8_i32 = arith.constant 8 : i32
    %o0, %ok0 = gpu.shuffle xor %x, %c1_i32, %c32_i32 : i32
    %s0 = arith.addi %x, %o0 : i32
    %o1, %ok1 = gpu.shuffle xor %s0, %c2_i32, %c32_i32 : i32
    %s1 = arith.addi %s0, %o1 : i32
    %o2, %ok2 = gpu.shuffle xor %s1, %c4_i32, %c32_i32 : i32
    %s2 = arith.addi %s1, %o2 : i32
    %o3, %ok3 = gpu.shuffle xor %s2, %c8_i32, %c32_i32 : i32
    %s3 = arith.addi %s2, %o3 : i32
    %o4, %ok4 = gpu.shuffle xor %s3, %c16_i32, %c32_i32 : i32
    %r = arith.addi %s3, %o4 : i32
    memref.store %r, %out[%t] : memref<32xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<32xi32>, vector<32xi32>
  vector.print %result : vector<32xi32>
  return
}
