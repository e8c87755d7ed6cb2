// Every thread of two blocks prints its place. The order of the lines is up to the device.
//
//   mgpu run examples/hello.mlir
//
// CHECK-DAG: Hello from block 0, thread 0
// CHECK-DAG: Hello from block 0, thread 1
// CHECK-DAG: Hello from block 1, thread 0
// CHECK-DAG: Hello from block 1, thread 1

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    gpu.printf "Hello from block %ld, thread %ld\n", %block, %thread : index, index
    gpu.terminator
  }
  return
}
