// Calls a function on data from files that `mgpu run` has opened; src/entry.rs gives their layout.
llvm.func @__read(i32, !llvm.ptr, i64) -> i64
llvm.func @__write(i32, !llvm.ptr, i64) -> i64
llvm.func @__clock_gettime(i32, !llvm.ptr) -> i32
llvm.func @mmap64(!llvm.ptr, i64, i32, i32, i32, i64) -> i64
llvm.func @_exit(i32)
llvm.mlir.global internal @mgpu_weights_address(0 : i64) : i64

func.func private @mgpu_transfer(%is_output: i1, %start: index, %bytes: index) {
  %zero = arith.constant 0 : index
  %chunk = arith.constant 1073741824 : index
  scf.for %done = %zero to %bytes step %chunk {
    %left = arith.subi %bytes, %done : index
    %size = arith.minui %left, %chunk : index
    %wanted = arith.index_cast %size : index to i64
    %at = arith.addi %start, %done : index
    %address = arith.index_cast %at : index to i64
    %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
    %moved = scf.if %is_output -> i64 {
      %file = arith.constant ${OUTPUT} : i32
      %written = llvm.call @__write(%file, %pointer, %wanted) : (i32, !llvm.ptr, i64) -> i64
      scf.yield %written : i64
    } else {
      %file = arith.constant ${INPUT} : i32
      %read = llvm.call @__read(%file, %pointer, %wanted) : (i32, !llvm.ptr, i64) -> i64
      scf.yield %read : i64
    }
    %failed = arith.cmpi ne, %moved, %wanted : i64
    scf.if %failed {
      %status = arith.constant ${FAILED} : i32
      llvm.call @_exit(%status) : (i32) -> ()
    }
  }
  return
}

// Writes %number, or reads one and gives it.
func.func private @mgpu_number(%is_output: i1, %number: index) -> index {
  %eight = arith.constant 8 : index
  %cell = memref.alloca() : memref<index>
  memref.store %number, %cell[] : memref<index>
  %start = memref.extract_aligned_pointer_as_index %cell : memref<index> -> index
  func.call @mgpu_transfer(%is_output, %start, %eight) : (i1, index, index) -> ()
  %result = memref.load %cell[] : memref<index>
  return %result : index
}

func.func private @mgpu_nanoseconds(%clock: i32) -> index {
  %one = arith.constant 1 : i32
  %billion = arith.constant 1000000000 : i64
  %place = llvm.alloca %one x !llvm.struct<(i64, i64)> : (i32) -> !llvm.ptr
  %status = llvm.call @__clock_gettime(%clock, %place) : (i32, !llvm.ptr) -> i32
  %time = llvm.load %place : !llvm.ptr -> !llvm.struct<(i64, i64)>
  %seconds = llvm.extractvalue %time[0] : !llvm.struct<(i64, i64)>
  %rest = llvm.extractvalue %time[1] : !llvm.struct<(i64, i64)>
  %whole = arith.muli %seconds, %billion : i64
  %sum = arith.addi %whole, %rest : i64
  %result = arith.index_cast %sum : i64 to index
  return %result : index
}

func.func @mgpu_entry() {
  %in = arith.constant false
  %out = arith.constant true
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %weight_count = func.call @mgpu_number(%in, %c0) : (i1, index) -> index
  %weight_bytes = arith.index_cast %weight_count : index to i64
  %anywhere = llvm.mlir.zero : !llvm.ptr
  %readable = arith.constant 1 : i32
  %private = arith.constant 2 : i32
  %file = arith.constant ${WEIGHTS} : i32
  %from_start = arith.constant 0 : i64
  %weights = llvm.call @mmap64(%anywhere, %weight_bytes, %readable, %private, %file, %from_start)
      : (!llvm.ptr, i64, i32, i32, i32, i64) -> i64
  %holder = llvm.mlir.addressof @mgpu_weights_address : !llvm.ptr
  llvm.store %weights, %holder : i64, !llvm.ptr

  %calls = func.call @mgpu_number(%in, %c0) : (i1, index) -> index
  // CLOCK_MONOTONIC and CLOCK_PROCESS_CPUTIME_ID.
  %wall = arith.constant 1 : i32
  %cpu = arith.constant 2 : i32
  %last = arith.subi %calls, %c1 : index
  ${READ_ARGUMENTS}
  scf.for %call = %c0 to %calls step %c1 {
    %cpu_began = func.call @mgpu_nanoseconds(%cpu) : (i32) -> index
    %began = func.call @mgpu_nanoseconds(%wall) : (i32) -> index
    ${CALL}
    %ended = func.call @mgpu_nanoseconds(%wall) : (i32) -> index
    %cpu_ended = func.call @mgpu_nanoseconds(%cpu) : (i32) -> index
    %cpu_time = arith.subi %cpu_ended, %cpu_began : index
    %time = arith.subi %ended, %began : index
    %written = func.call @mgpu_number(%out, %time) : (i1, index) -> index
    %cpu_written = func.call @mgpu_number(%out, %cpu_time) : (i1, index) -> index
    %is_last = arith.cmpi eq, %call, %last : index
    scf.if %is_last {
      ${WRITE_RESULTS}
    }
    ${FREE_RESULTS}
  }
  ${FINISH}
  return
}
