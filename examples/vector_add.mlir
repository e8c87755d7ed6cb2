// Adds two vectors in shared memory, which the host and the device both use in place.
//
//   mgpu run examples/vector_add.mlir
//
// CHECK: ( 11, 22, 33, 44, 55, 66, 77, 88 )

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %ones = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : vector<8xf32>
  %tens = arith.constant dense<[10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0]> : vector<8xf32>

  %a = gpu.alloc host_shared () : memref<8xf32>
  %b = gpu.alloc host_shared () : memref<8xf32>
  %sum = gpu.alloc host_shared () : memref<8xf32>
  vector.store %ones, %a[%c0] : memref<8xf32>, vector<8xf32>
  vector.store %tens, %b[%c0] : memref<8xf32>, vector<8xf32>

  // One block of eight threads; thread %i adds element %i.
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %x = memref.load %a[%i] : memref<8xf32>
    %y = memref.load %b[%i] : memref<8xf32>
    %z = arith.addf %x, %y : f32
    memref.store %z, %sum[%i] : memref<8xf32>
    gpu.terminator
  }

  %result = vector.load %sum[%c0] : memref<8xf32>, vector<8xf32>
  vector.print %result : vector<8xf32>

  gpu.dealloc %a : memref<8xf32>
  gpu.dealloc %b : memref<8xf32>
  gpu.dealloc %sum : memref<8xf32>
  return
}
