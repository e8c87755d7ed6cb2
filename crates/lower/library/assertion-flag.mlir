// The host's half of cf.assert in a kernel: a word of shared memory that a failing thread sets.
llvm.mlir.global private constant @${NAME}_message("${MESSAGE}\0A")

llvm.func @${NAME}() -> !llvm.ptr {
  %bytes = llvm.mlir.constant(4 : i64) : i64
  %shared = llvm.mlir.constant(1 : i8) : i8
  %clear = llvm.mlir.constant(0 : i32) : i32
  %null = llvm.mlir.zero : !llvm.ptr
  %flag = llvm.call @mgpuMemAlloc(%bytes, %null, %shared) : (i64, !llvm.ptr, i8) -> !llvm.ptr
  llvm.store %clear, %flag : i32, !llvm.ptr
  llvm.return %flag : !llvm.ptr
}

// The kernel has ended.
llvm.func @${NAME}_check(%flag: !llvm.ptr) {
  %clear = llvm.mlir.constant(0 : i32) : i32
  %null = llvm.mlir.zero : !llvm.ptr
  %seen = llvm.load %flag : !llvm.ptr -> i32
  llvm.call @mgpuMemFree(%flag, %null) : (!llvm.ptr, !llvm.ptr) -> ()
  %held = llvm.icmp "eq" %seen, %clear : i32
  llvm.cond_br %held, ^held, ^failed
^held:
  llvm.return
^failed:
  %stderr = llvm.mlir.constant(2 : i32) : i32
  %message = llvm.mlir.addressof @${NAME}_message : !llvm.ptr
  %length = llvm.mlir.constant(${LENGTH} : i64) : i64
  %written = llvm.call @write(%stderr, %message, %length) : (i32, !llvm.ptr, i64) -> i64
  %status = llvm.mlir.constant(1 : i32) : i32
  llvm.call @exit(%status) : (i32) -> ()
  llvm.unreachable
}
