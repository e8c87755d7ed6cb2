// REQUIRES: llvm-route, results
// RUN: rm -rf %t && mkdir %t && mgpu build %s --shared -o %t/libaffine.so
// RUN: cc -Wall -Werror %S/shared_library.c -I%t %t/libaffine.so -Wl,-rpath,%t -o %t/caller
// RUN: env MGPU_PROFILE=1 %t/caller 2>&1 | FileCheck %s
// RUN: mgpu lower %s --after stream | FileCheck %s --check-prefix=PLAN

// A C program passes its own stack memory. The weights go to the device once in three calls.

// CHECK-DAG: call 0: 37 54 81 118
// CHECK-DAG: call 2: 37 54 111 162
// CHECK-DAG: matmul_2x2x2 {{ *}}6
// CHECK-DAG: host to device {{ *}}1

// The intermediate is device memory, and the host waits only before it is done with the buffers.
// PLAN-LABEL: func.func @forward
// PLAN: gpu.alloc async
// PLAN-NOT: gpu.wait [
// PLAN: gpu.launch_func async {{.*}}@matmul_2x2x2
// PLAN-NOT: gpu.wait [
// PLAN: gpu.launch_func async {{.*}}@matmul_2x2x2
// PLAN: gpu.dealloc async
// PLAN: gpu.host_unregister

func.func @forward(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %zero = arith.constant 0.0 : f32
  %weights = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %room = tensor.empty() : tensor<2x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%room : tensor<2x2xf32>) -> tensor<2x2xf32>
  %once = linalg.matmul ins(%x, %weights : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  %twice = linalg.matmul ins(%once, %weights : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %twice : tensor<2x2xf32>
}
