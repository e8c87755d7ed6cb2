// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// `--verify` shares the rewrites of these ops, so their values are written out.
func.func @main() {
  %one = arith.constant 1 : index
  %cells = gpu.alloc host_shared () : memref<3x3xi32>
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 3 {
      %number = affine.apply affine_map<(i, j) -> (3 * i + j - 2)>(%i, %j)
      %value = arith.index_cast %number : index to i32
      memref.store %value, %cells[%i, %j] : memref<3x3xi32>
    }
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    // CHECK: 100% of the rows
    vector.print str "100% of the rows\n"
    %rows = vector.load %cells[%sx, %t] : memref<3x3xi32>, vector<2x3xi32>
    // CHECK-NEXT: ( ( 1, 2, 3 ), ( 4, 5, 6 ) )
    vector.print %rows : vector<2x3xi32>
    %start = arith.constant dense<[10, -20]> : vector<2xi32>
    %with, %last = vector.scan <mul>, %rows, %start {inclusive = true, reduction_dim = 1} : vector<2x3xi32>, vector<2xi32>
    // CHECK-NEXT: ( ( 1, 2, 6 ), ( 4, 20, 120 ) )
    vector.print %with : vector<2x3xi32>
    // CHECK-NEXT: ( 6, 120 )
    vector.print %last : vector<2xi32>
    %before, %rest = vector.scan <add>, %rows, %start {inclusive = false, reduction_dim = 1} : vector<2x3xi32>, vector<2xi32>
    // CHECK-NEXT: ( ( 10, 11, 13 ), ( -20, -16, -11 ) )
    vector.print %before : vector<2x3xi32>
    %second = vector.extract %rows[%sx] : vector<3xi32> from vector<2x3xi32>
    %both = vector.insert %second, %with[%t] : vector<3xi32> into vector<2x3xi32>
    vector.store %both, %cells[%t, %t] : memref<3x3xi32>, vector<2x3xi32>
    %bits = arith.constant 0x400000003F000000 : i64
    %shift = arith.index_cast %t : index to i64
    %word = arith.shli %bits, %shift : i64
    %z = complex.bitcast %word : i64 to complex<f32>
    %real = complex.re %z : complex<f32>
    // CHECK-NEXT: 0.5
    vector.print %real : f32
    gpu.terminator
  }
  %zero = arith.constant 0 : index
  %all = vector.load %cells[%zero, %zero] : memref<3x3xi32>, vector<3x3xi32>
  // CHECK-NEXT: ( ( 4, 5, 6 ), ( 4, 20, 120 ), ( 4, 5, 6 ) )
  vector.print %all : vector<3x3xi32>
  return
}
