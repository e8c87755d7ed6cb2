// RUN: mgpu run %s | FileCheck %s

// An scf.forall mapped to blocks. Run on the host, it would fault on the strict driver.
// CHECK: ( 0, 1, 2, 3 )

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %device = gpu.alloc () : memref<4xi32>
  scf.forall (%i) in (4) {
    %v = arith.index_cast %i : index to i32
    memref.store %v, %device[%i] : memref<4xi32>
  } {mapping = [#gpu.block<x>]}
  %host = memref.alloc() : memref<4xi32>
  gpu.memcpy %host, %device : memref<4xi32>, memref<4xi32>
  %all = vector.load %host[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %all : vector<4xi32>
  return
}
