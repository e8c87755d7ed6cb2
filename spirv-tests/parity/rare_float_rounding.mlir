// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// The rarer formats must round as MLIR's parser does. Then come ties in bf16, in each mode.
// CHECK-COUNT-6: ( 1, 1, 1, 1, 1, 1, 1, 1 )
func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %exact = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5, 1.00390625, -1.00390625, 1.01171875]> : vector<11xf32>
  %in = gpu.alloc host_shared () : memref<11xf32>
  vector.store %exact, %in[%zero] : memref<11xf32>, vector<11xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    %eight = arith.constant 8 : index
    %x = vector.load %in[%zero] : memref<11xf32>, vector<8xf32>
    %rounded_f8E4M3 = arith.truncf %x : vector<8xf32> to vector<8xf8E4M3>
    %parsed_f8E4M3 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5]> : vector<8xf8E4M3>
    %ours_f8E4M3 = arith.bitcast %rounded_f8E4M3 : vector<8xf8E4M3> to vector<8xi8>
    %theirs_f8E4M3 = arith.bitcast %parsed_f8E4M3 : vector<8xf8E4M3> to vector<8xi8>
    %equal_f8E4M3 = arith.cmpi eq, %ours_f8E4M3, %theirs_f8E4M3 : vector<8xi8>
    vector.print %equal_f8E4M3 : vector<8xi1>
    %rounded_f8E3M4 = arith.truncf %x : vector<8xf32> to vector<8xf8E3M4>
    %parsed_f8E3M4 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5]> : vector<8xf8E3M4>
    %ours_f8E3M4 = arith.bitcast %rounded_f8E3M4 : vector<8xf8E3M4> to vector<8xi8>
    %theirs_f8E3M4 = arith.bitcast %parsed_f8E3M4 : vector<8xf8E3M4> to vector<8xi8>
    %equal_f8E3M4 = arith.cmpi eq, %ours_f8E3M4, %theirs_f8E3M4 : vector<8xi8>
    vector.print %equal_f8E3M4 : vector<8xi1>
    %rounded_f8E4M3B11FNUZ = arith.truncf %x : vector<8xf32> to vector<8xf8E4M3B11FNUZ>
    %parsed_f8E4M3B11FNUZ = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5]> : vector<8xf8E4M3B11FNUZ>
    %ours_f8E4M3B11FNUZ = arith.bitcast %rounded_f8E4M3B11FNUZ : vector<8xf8E4M3B11FNUZ> to vector<8xi8>
    %theirs_f8E4M3B11FNUZ = arith.bitcast %parsed_f8E4M3B11FNUZ : vector<8xf8E4M3B11FNUZ> to vector<8xi8>
    %equal_f8E4M3B11FNUZ = arith.cmpi eq, %ours_f8E4M3B11FNUZ, %theirs_f8E4M3B11FNUZ : vector<8xi8>
    vector.print %equal_f8E4M3B11FNUZ : vector<8xi1>
    %rounded_f6E2M3FN = arith.truncf %x : vector<8xf32> to vector<8xf6E2M3FN>
    %parsed_f6E2M3FN = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5]> : vector<8xf6E2M3FN>
    %ours_f6E2M3FN = arith.bitcast %rounded_f6E2M3FN : vector<8xf6E2M3FN> to vector<8xi6>
    %theirs_f6E2M3FN = arith.bitcast %parsed_f6E2M3FN : vector<8xf6E2M3FN> to vector<8xi6>
    %equal_f6E2M3FN = arith.cmpi eq, %ours_f6E2M3FN, %theirs_f6E2M3FN : vector<8xi6>
    vector.print %equal_f6E2M3FN : vector<8xi1>
    %rounded_f6E3M2FN = arith.truncf %x : vector<8xf32> to vector<8xf6E3M2FN>
    %parsed_f6E3M2FN = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5]> : vector<8xf6E3M2FN>
    %ours_f6E3M2FN = arith.bitcast %rounded_f6E3M2FN : vector<8xf6E3M2FN> to vector<8xi6>
    %theirs_f6E3M2FN = arith.bitcast %parsed_f6E3M2FN : vector<8xf6E3M2FN> to vector<8xi6>
    %equal_f6E3M2FN = arith.cmpi eq, %ours_f6E3M2FN, %theirs_f6E3M2FN : vector<8xi6>
    vector.print %equal_f6E3M2FN : vector<8xi1>
    %rounded_f4E2M1FN = arith.truncf %x : vector<8xf32> to vector<8xf4E2M1FN>
    %parsed_f4E2M1FN = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 1.25, 0.75, -5.5]> : vector<8xf4E2M1FN>
    %ours_f4E2M1FN = arith.bitcast %rounded_f4E2M1FN : vector<8xf4E2M1FN> to vector<8xi4>
    %theirs_f4E2M1FN = arith.bitcast %parsed_f4E2M1FN : vector<8xf4E2M1FN> to vector<8xi4>
    %equal_f4E2M1FN = arith.cmpi eq, %ours_f4E2M1FN, %theirs_f4E2M1FN : vector<8xi4>
    vector.print %equal_f4E2M1FN : vector<8xi1>
    %ties = vector.load %in[%eight] : memref<11xf32>, vector<3xf32>
    %to_nearest_even = arith.truncf %ties to_nearest_even : vector<3xf32> to vector<3xbf16>
    // CHECK-NEXT: ( 1, -1, 1.01562 )
    vector.print %to_nearest_even : vector<3xbf16>
    %to_nearest_away = arith.truncf %ties to_nearest_away : vector<3xf32> to vector<3xbf16>
    // CHECK-NEXT: ( 1.00781, -1.00781, 1.01562 )
    vector.print %to_nearest_away : vector<3xbf16>
    %downward = arith.truncf %ties downward : vector<3xf32> to vector<3xbf16>
    // CHECK-NEXT: ( 1, -1.00781, 1.00781 )
    vector.print %downward : vector<3xbf16>
    %upward = arith.truncf %ties upward : vector<3xf32> to vector<3xbf16>
    // CHECK-NEXT: ( 1.00781, -1, 1.01562 )
    vector.print %upward : vector<3xbf16>
    %toward_zero = arith.truncf %ties toward_zero : vector<3xf32> to vector<3xbf16>
    // CHECK-NEXT: ( 1, -1, 1.00781 )
    vector.print %toward_zero : vector<3xbf16>
    gpu.terminator
  }
  return
}
