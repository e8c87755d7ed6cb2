// REQUIRES: llvm-route, results
// RUN: mgpu lower %s --after outline | FileCheck %s --check-prefix=OUTLINE
// RUN: mgpu lower %s --after stack | FileCheck %s --check-prefix=HOST
// RUN: mgpu lower %s --after subgroups | FileCheck %s --check-prefix=PLACED
// RUN: mgpu lower %s --after small-floats | FileCheck %s --check-prefix=WRITTEN --implicit-check-not=gpu.all_reduce --implicit-check-not=math.expm1
// RUN: mgpu lower %s --after branches | FileCheck %s --check-prefix=LEGAL --implicit-check-not="vector<5x" --implicit-check-not=scf.
// RUN: not mgpu lower %s --after typo 2>&1 | FileCheck %s --check-prefix=TYPO

// The program as it stands after the steps of the LLVM route.

// OUTLINE: gpu.launch_func @main_kernel::@main_kernel

// HOST: gpu.alloc async
// HOST: llvm.call @mgpuMemcpy
// HOST: llvm.intr.stacksave
// HOST-NEXT: gpu.launch_func
// HOST-NEXT: llvm.intr.stackrestore
// HOST: llvm.call @mgpuMemFree

// PLACED: #xevm.target<O = 0>
// PLACED: memref.global "private" @main_kernel_workgroup_0 : memref<8xf32, 3>
// PLACED: intel_reqd_sub_group_size = 32

// WRITTEN-DAG: call @_Z5expm1f
// WRITTEN-DAG: call @mgpu_add_f32_over_block
// WRITTEN-DAG: llvm.cmpxchg
// WRITTEN-DAG: call @mgpu_assertion_failed
// WRITTEN-DAG: llvm.intr.maximum

// LEGAL: llvm.call @mgpu_assertion_flag_check
// LEGAL: llvm.alloca {{.*}} x !llvm.array<4 x f32> : (i32) -> !llvm.ptr{{$}}

// TYPO: no step `typo`; its steps are: {{.*}}outline

func.func @main() {
  %c1 = arith.constant 1 : index
  %byte = arith.constant 1 : i8
  %bytes = gpu.alloc () : memref<8xi8>
  %floats = gpu.alloc host_shared () : memref<8xf32>
  gpu.memset %bytes, %byte : memref<8xi8>, i8
  affine.for %round = 0 to 2 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)
               workgroup(%shared : memref<8xf32, #gpu.address_space<workgroup>>) {
      %old = memref.atomic_rmw addi %byte, %bytes[%t] : (i8, memref<8xi8>) -> i8
      %holds = arith.cmpi sgt, %old, %byte : i8
      cf.assert %holds, "counted"
      %five = vector.load %floats[%t] : memref<8xf32>, vector<5xf32>
      %x = vector.reduction <add>, %five : vector<5xf32> into f32
      %y = math.expm1 %x : f32
      %larger = arith.maximumf %x, %y : f32
      %sum = gpu.all_reduce add %larger uniform {} : (f32) -> f32
      %own = memref.alloc() : memref<4xf32>
      memref.store %sum, %own[%t] : memref<4xf32>
      %back = memref.load %own[%bx] : memref<4xf32>
      memref.store %back, %shared[%t] : memref<8xf32, #gpu.address_space<workgroup>>
      gpu.terminator
    }
  }
  gpu.dealloc %floats : memref<8xf32>
  return
}
