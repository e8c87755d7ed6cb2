// REQUIRES: llvm-route, results
// RUN: mgpu run %s --verify | FileCheck %s

// LLVM's x86 back end takes the sign of a bf16 that comes from a conversion to be positive.

// -2.75 is 0xC030.
// CHECK: 49200

memref.global @less : memref<i32> = dense<-1>

func.func @main() {
  %global = memref.get_global @less : memref<i32>
  %whole = memref.load %global[] : memref<i32>
  %sign = arith.sitofp %whole : i32 to bf16
  %size = arith.constant 2.75 : bf16
  %signed = math.copysign %size, %sign : bf16
  %bits = arith.bitcast %signed : bf16 to i16
  %wide = arith.extui %bits : i16 to i64
  vector.print %wide : i64
  return
}
