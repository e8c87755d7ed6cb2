// REQUIRES: llvm-route, fp64
// RUN: mlir-opt %s %{sparse} | mlir-runner %{libraries} | FileCheck %s

// A 1024x64 CSR matrix with a[r][c] = r + c times a vector of ones that lives in read-only
// memory. Row r sums to 64r + 2016. The copies run on five streams.

// CHECK: ( 2016, 2080, 2144, 2208, 2272, 2336, 2400, 2464, 2528, 2592, 2656, 2720, 2784, 2848, 2912, 2976, 3040, 3104, 3168, 3232, 3296, 3360, 3424, 3488, 3552, 3616, 3680, 3744, 3808, 3872, 3936, 4000, 4064, 4128, 4192, 4256, 4320, 4384, 4448, 4512, 4576, 4640, 4704, 4768, 4832, 4896, 4960, 5024, 5088, 5152, 5216, 5280, 5344, 5408, 5472, 5536, 5600, 5664, 5728, 5792, 5856, 5920, 5984, 6048 )
// CHECK-NEXT: ( 67296, 67360, 67424, 67488 )

#Rows = #sparse_tensor.encoding<{ map = (r, c) -> (r : dense, c : compressed) }>

memref.global "private" constant @ones : memref<64xf64> = dense<1.0>

func.func @main() {
  %zero = arith.constant 0.0 : f64
  %first = arith.constant 0 : index
  %last = arith.constant 1020 : index
  %full = tensor.generate {
  ^bb0(%r: index, %c: index):
    %s = arith.addi %r, %c : index
    %w = arith.index_cast %s : index to i32
    %e = arith.sitofp %w : i32 to f64
    tensor.yield %e : f64
  } : tensor<1024x64xf64>
  %m = sparse_tensor.convert %full : tensor<1024x64xf64> to tensor<1024x64xf64, #Rows>
  %g = memref.get_global @ones : memref<64xf64>
  %v = bufferization.to_tensor %g restrict : memref<64xf64> to tensor<64xf64>
  %acc = tensor.splat %zero : tensor<1024xf64>
  %y = linalg.matvec ins(%m, %v : tensor<1024x64xf64, #Rows>, tensor<64xf64>)
                     outs(%acc : tensor<1024xf64>) -> tensor<1024xf64>
  %head = vector.transfer_read %y[%first], %zero : tensor<1024xf64>, vector<64xf64>
  %tail = vector.transfer_read %y[%last], %zero : tensor<1024xf64>, vector<4xf64>
  vector.print %head : vector<64xf64>
  vector.print %tail : vector<4xf64>
  return
}
