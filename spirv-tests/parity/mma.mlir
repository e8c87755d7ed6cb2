// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Every element is 16 * 2 * 2 + 1.
// CHECK: ( 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65, 65 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 32 : index
  %in = gpu.alloc host_shared () : memref<32xi32>
  %out = gpu.alloc host_shared () : memref<32xf32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32]> : vector<32xi32>
  vector.store %counting, %in[%zero] : memref<32xi32>, vector<32xi32>
  %m = gpu.alloc host_shared () : memref<256xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<32xi32>
    %c0_index = arith.constant 0 : index
    %c1p0_f32 = arith.constant 1.0 : f32
    %c2p0_f16 = arith.constant 2.0 : f16
    %a = gpu.subgroup_mma_constant_matrix %c2p0_f16 : !gpu.mma_matrix<16x16xf16, "AOp">
    %b = gpu.subgroup_mma_constant_matrix %c2p0_f16 : !gpu.mma_matrix<16x16xf16, "BOp">
    %c = gpu.subgroup_mma_constant_matrix %c1p0_f32 : !gpu.mma_matrix<16x16xf32, "COp">
    %d = gpu.subgroup_mma_compute %a, %b, %c : !gpu.mma_matrix<16x16xf16, "AOp">, !gpu.mma_matrix<16x16xf16, "BOp"> -> !gpu.mma_matrix<16x16xf32, "COp">
    gpu.subgroup_mma_store_matrix %d, %m[%c0_index] {leadDimension = 16 : index} : !gpu.mma_matrix<16x16xf32, "COp">, memref<256xf32>
    gpu.barrier
    %r = memref.load %m[%t] : memref<256xf32>
    memref.store %r, %out[%t] : memref<32xf32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<32xf32>, vector<32xf32>
  vector.print %result : vector<32xf32>
  return
}
