// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// 2-D block loads, a matrix multiply and a block store.
// CHECK: 343.5, 269.5, 293.5, 331.5, 250.5, 211.5, 256.5, 343.5, 269.5, 293.5, 331.5, 250.5, 211.5, 256.5, 343.5, 269.5, 293.5, 331.5, 250.5, 211.5, 256.5, 343.5, 269.5, 293.5, 331.5, 250.5, 211.5, 256.5, 343.5, 269.5, 293.5, 331.5]
// CHECK: 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5]
// CHECK: 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5, 362.5, 306.5, 285.5, 355.5, 264.5, 243.5, 243.5]
module attributes {gpu.container_module} {
  gpu.module @device {
    gpu.func @product(%a: memref<16x32xf16>, %b: memref<32x32xf16>, %c: memref<16x32xf32>) kernel {
      %zero = arith.constant 0 : index
      %rows = arith.constant 8 : index
      %step = arith.constant 16 : index
      %depth = arith.constant 32 : index
      %bx = gpu.block_id x
      %by = gpu.block_id y
      %row = arith.muli %bx, %rows : index
      %column = arith.muli %by, %step : index
      %ta = xegpu.create_nd_tdesc %a : memref<16x32xf16> -> !xegpu.tensor_desc<8x16xf16>
      %tb = xegpu.create_nd_tdesc %b : memref<32x32xf16> -> !xegpu.tensor_desc<16x16xf16>
      %tc = xegpu.create_nd_tdesc %c : memref<16x32xf32> -> !xegpu.tensor_desc<8x16xf32>
      %start = xegpu.load_nd %tc[%row, %column] : !xegpu.tensor_desc<8x16xf32> -> vector<8x16xf32>
      %sum = scf.for %k = %zero to %depth step %step iter_args(%so_far = %start) -> (vector<8x16xf32>) {
        %left = xegpu.load_nd %ta[%row, %k] : !xegpu.tensor_desc<8x16xf16> -> vector<8x16xf16>
        %right = xegpu.load_nd %tb[%k, %column] : !xegpu.tensor_desc<16x16xf16> -> vector<16x16xf16>
        %next = xegpu.dpas %left, %right, %so_far : vector<8x16xf16>, vector<16x16xf16>, vector<8x16xf32> -> vector<8x16xf32>
        scf.yield %next : vector<8x16xf32>
      }
      xegpu.store_nd %sum, %tc[%row, %column] : vector<8x16xf32>, !xegpu.tensor_desc<8x16xf32>
      gpu.return
    }
  }
  // (3 i + 5 j) mod 7
  func.func @entry(%i: index, %j: index) -> f16 {
    %n = affine.apply affine_map<(i, j) -> ((3 * i + 5 * j) mod 7)>(%i, %j)
    %w = arith.index_cast %n : index to i32
    %v = arith.sitofp %w : i32 to f16
    return %v : f16
  }
  func.func private @printMemrefF32(memref<*xf32>)
  func.func @main() {
    %one = arith.constant 1 : index
    %lanes = arith.constant 16 : index
    %down = arith.constant 2 : index
    %across = arith.constant 2 : index
    %half = arith.constant 0.5 : f32
    %ha = memref.alloc() : memref<16x32xf16>
    %hb = memref.alloc() : memref<32x32xf16>
    %hc = memref.alloc() : memref<16x32xf32>
    affine.for %k = 0 to 32 {
      affine.for %i = 0 to 16 {
        %v = func.call @entry(%i, %k) : (index, index) -> f16
        affine.store %v, %ha[%i, %k] : memref<16x32xf16>
      }
      affine.for %j = 0 to 32 {
        %v = func.call @entry(%k, %j) : (index, index) -> f16
        affine.store %v, %hb[%k, %j] : memref<32x32xf16>
      }
    }
    affine.for %i = 0 to 16 {
      affine.for %j = 0 to 32 { affine.store %half, %hc[%i, %j] : memref<16x32xf32> }
    }
    %a = gpu.alloc () : memref<16x32xf16>
    %b = gpu.alloc () : memref<32x32xf16>
    %c = gpu.alloc () : memref<16x32xf32>
    gpu.memcpy %a, %ha : memref<16x32xf16>, memref<16x32xf16>
    gpu.memcpy %b, %hb : memref<32x32xf16>, memref<32x32xf16>
    gpu.memcpy %c, %hc : memref<16x32xf32>, memref<16x32xf32>
    gpu.launch_func @device::@product blocks in (%down, %across, %one) threads in (%lanes, %one, %one)
      args(%a : memref<16x32xf16>, %b : memref<32x32xf16>, %c : memref<16x32xf32>)
    gpu.memcpy %hc, %c : memref<16x32xf32>, memref<16x32xf32>
    %any = memref.cast %hc : memref<16x32xf32> to memref<*xf32>
    call @printMemrefF32(%any) : (memref<*xf32>) -> ()
    return
  }
}
