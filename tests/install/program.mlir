// Needs no library but the runtime. It returns 0 if the first kernel's result is right, and does
// so while the second kernel, which prints, is still running.

// CHECK: the last kernel got to 3108644084

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %squares = gpu.alloc host_shared () : memref<8xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %x = arith.index_cast %i : index to i32
    %square = arith.muli %x, %x : i32
    memref.store %square, %squares[%i] : memref<8xi32>
    gpu.terminator
  }
  %found = memref.load %squares[%c7] : memref<8xi32>
  %expected = arith.constant 49 : i32
  %status = arith.subi %found, %expected : i32

  %ready = gpu.wait async
  %unawaited = gpu.launch async [%ready]
      blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %steps = arith.constant 50000000 : index
    %one = arith.constant 1 : i32
    %last = scf.for %step = %c0 to %steps step %c1 iter_args(%x = %found) -> i32 {
      %square = arith.muli %x, %x : i32
      %shifted = arith.shrui %x, %one : i32
      %next = arith.addi %square, %shifted : i32
      scf.yield %next : i32
    }
    gpu.printf "the last kernel got to %u\n", %last : i32
    gpu.terminator
  }
  return %status : i32
}
