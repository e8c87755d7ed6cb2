// REQUIRES: mlir-23
// RUN: mgpu run %s | FileCheck %s

// CHECK: 1 - 3 is -2, borrow 1; flushed -0; converted 1.5; ballot 7
func.func @main() {
  %one = arith.constant 1 : index
  %warp = arith.constant 32 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %warp, %sy = %one, %sz = %one) {
    %id = arith.index_cast %t : index to i32
    %x = arith.sitofp %id : i32 to f32
    %three = arith.constant 3 : i32
    %difference, %borrow = arith.subui_extended %id, %three : i32, i1
    %tiny = arith.constant -1.0e-40 : f32
    %product = arith.mulf %x, %tiny : f32
    %flushed = arith.flush_denormals %product : f32
    %half = arith.constant 0.5 : f16
    %short = arith.truncf %x : f32 to f16
    %sum = arith.addf %short, %half : f16
    %converted = arith.convertf %sum : f16 to bf16
    %votes = gpu.ballot %borrow : i32
    %prints = arith.cmpi eq, %t, %one : index
    scf.if %prints {
      gpu.printf "1 - 3 is %d, borrow %d; flushed %g; converted %g; ballot %d\n",
          %difference, %borrow, %flushed, %converted, %votes : i32, i1, f32, bf16, i32
    }
    gpu.terminator
  }
  return
}
