// RUN: mgpu run %s | FileCheck %s

// A reduction needs the spirv route, and that needs an attribute which outlining does not set.

// CHECK: {{^}}28{{$}}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %total = gpu.alloc host_shared () : memref<1xi32>
  gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %mine = arith.index_cast %t : index to i32
    %sum = gpu.all_reduce add %mine uniform {} : (i32) -> i32
    memref.store %sum, %total[%b] : memref<1xi32>
    gpu.terminator
  }
  %sum = memref.load %total[%c0] : memref<1xi32>
  vector.print %sum : i32
  gpu.dealloc %total : memref<1xi32>
  return
}
