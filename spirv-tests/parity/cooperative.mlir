// REQUIRES: mlir-23
// RUN: %if gpu %{ mgpu run %s | FileCheck %s %} %else %{ refused mgpu run %s 2>&1 | FileCheck %s --check-prefix=CPU %}

// CHECK: ( 0, 1, 2, 3 )
// CPU: a cooperative launch of the grid [4, 1, 1] is not supported
func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %out = gpu.alloc host_shared () : memref<4xindex>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %four, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) cooperative {
    memref.store %b, %out[%b] : memref<4xindex>
    gpu.terminator
  }
  %ids = vector.load %out[%zero] : memref<4xindex>, vector<4xindex>
  vector.print %ids : vector<4xindex>
  return
}
