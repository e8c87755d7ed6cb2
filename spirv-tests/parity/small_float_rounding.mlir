// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A kernel must round as MLIR's parser does, which computes with LLVM's APFloat: ties, subnormals.

// CHECK-COUNT-5: {{^}}1{{$}}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %exact = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 17.0, 232.0, -5.5]> : vector<8xf32>
  %in = gpu.alloc host_shared () : memref<8xf32>
  vector.store %exact, %in[%c0] : memref<8xf32>, vector<8xf32>
  %same = gpu.alloc host_shared () : memref<5xi1>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %x = vector.load %in[%c0] : memref<8xf32>, vector<8xf32>
    %rounded0 = arith.truncf %x : vector<8xf32> to vector<8xbf16>
    %parsed0 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 17.0, 232.0, -5.5]> : vector<8xbf16>
    %ours0 = arith.bitcast %rounded0 : vector<8xbf16> to vector<8xi16>
    %theirs0 = arith.bitcast %parsed0 : vector<8xbf16> to vector<8xi16>
    %equal0 = arith.cmpi eq, %ours0, %theirs0 : vector<8xi16>
    %all0 = vector.reduction <and>, %equal0 : vector<8xi1> into i1
    %at0 = arith.constant 0 : index
    memref.store %all0, %same[%at0] : memref<5xi1>
    %rounded1 = arith.truncf %x : vector<8xf32> to vector<8xf8E4M3FN>
    %parsed1 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 17.0, 232.0, -5.5]> : vector<8xf8E4M3FN>
    %ours1 = arith.bitcast %rounded1 : vector<8xf8E4M3FN> to vector<8xi8>
    %theirs1 = arith.bitcast %parsed1 : vector<8xf8E4M3FN> to vector<8xi8>
    %equal1 = arith.cmpi eq, %ours1, %theirs1 : vector<8xi8>
    %all1 = vector.reduction <and>, %equal1 : vector<8xi1> into i1
    %at1 = arith.constant 1 : index
    memref.store %all1, %same[%at1] : memref<5xi1>
    %rounded2 = arith.truncf %x : vector<8xf32> to vector<8xf8E5M2>
    %parsed2 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 17.0, 232.0, -5.5]> : vector<8xf8E5M2>
    %ours2 = arith.bitcast %rounded2 : vector<8xf8E5M2> to vector<8xi8>
    %theirs2 = arith.bitcast %parsed2 : vector<8xf8E5M2> to vector<8xi8>
    %equal2 = arith.cmpi eq, %ours2, %theirs2 : vector<8xi8>
    %all2 = vector.reduction <and>, %equal2 : vector<8xi1> into i1
    %at2 = arith.constant 2 : index
    memref.store %all2, %same[%at2] : memref<5xi1>
    %rounded3 = arith.truncf %x : vector<8xf32> to vector<8xf8E4M3FNUZ>
    %parsed3 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 17.0, 232.0, -5.5]> : vector<8xf8E4M3FNUZ>
    %ours3 = arith.bitcast %rounded3 : vector<8xf8E4M3FNUZ> to vector<8xi8>
    %theirs3 = arith.bitcast %parsed3 : vector<8xf8E4M3FNUZ> to vector<8xi8>
    %equal3 = arith.cmpi eq, %ours3, %theirs3 : vector<8xi8>
    %all3 = vector.reduction <and>, %equal3 : vector<8xi1> into i1
    %at3 = arith.constant 3 : index
    memref.store %all3, %same[%at3] : memref<5xi1>
    %rounded4 = arith.truncf %x : vector<8xf32> to vector<8xf8E5M2FNUZ>
    %parsed4 = arith.constant dense<[0.3, 1.0625, 1.1875, -0.0029, 0.0009765625, 17.0, 232.0, -5.5]> : vector<8xf8E5M2FNUZ>
    %ours4 = arith.bitcast %rounded4 : vector<8xf8E5M2FNUZ> to vector<8xi8>
    %theirs4 = arith.bitcast %parsed4 : vector<8xf8E5M2FNUZ> to vector<8xi8>
    %equal4 = arith.cmpi eq, %ours4, %theirs4 : vector<8xi8>
    %all4 = vector.reduction <and>, %equal4 : vector<8xi1> into i1
    %at4 = arith.constant 4 : index
    memref.store %all4, %same[%at4] : memref<5xi1>
    gpu.terminator
  }
  affine.for %i = 0 to 5 {
    %is = memref.load %same[%i] : memref<5xi1>
    vector.print %is : i1
  }
  return
}
