// REQUIRES: llvm-route, cpu
// RUN: mgpu run %s | FileCheck %s

// Stock lowering keeps the arguments of every launch on the stack, which here would take 16 MB.

// CHECK: {{^}}49999{{$}}

!Cell = memref<1x1x1x1x1x1x1x1xindex>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %launches = arith.constant 50000 : index
  %cell = gpu.alloc host_shared () : !Cell
  scf.for %i = %c0 to %launches step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      memref.store %i, %cell[%t, %t, %t, %t, %t, %t, %t, %t] : !Cell
      gpu.terminator
    }
  }
  %last = memref.load %cell[%c0, %c0, %c0, %c0, %c0, %c0, %c0, %c0] : !Cell
  vector.print %last : index
  return
}
