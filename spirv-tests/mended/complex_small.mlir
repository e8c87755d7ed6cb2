// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// For a tiny y, sin(x + iy) is sin x + iy cos x, and cos(x + iy) is cos x - iy sin x.
// Here x is 0.5 and y is 1e-8. The kernel's parts come first, then the host's.
// CHECK:      {{^}}0.4794
// CHECK-NEXT: {{^}}8.7758{{.*}}e-09
// CHECK-NEXT: {{^}}0.8775
// CHECK-NEXT: {{^}}-4.7942{{.*}}e-09
// CHECK-NEXT: {{^}}0.4794
// CHECK-NEXT: {{^}}8.7758{{.*}}e-09
// CHECK-NEXT: {{^}}0.8775
// CHECK-NEXT: {{^}}-4.7942{{.*}}e-09

func.func @main() {
  %one = arith.constant 1 : index
  %start = complex.constant [0.5 : f32, 1.0e-8 : f32] : complex<f32>
  %values = gpu.alloc host_shared () : memref<5xcomplex<f32>>
  affine.store %start, %values[4] : memref<5xcomplex<f32>>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    %z = affine.load %values[4] : memref<5xcomplex<f32>>
    %sin = complex.sin %z : complex<f32>
    %cos = complex.cos %z : complex<f32>
    affine.store %sin, %values[0] : memref<5xcomplex<f32>>
    affine.store %cos, %values[1] : memref<5xcomplex<f32>>
    gpu.terminator
  }
  %z = affine.load %values[4] : memref<5xcomplex<f32>>
  %sin = complex.sin %z : complex<f32>
  %cos = complex.cos %z : complex<f32>
  affine.store %sin, %values[2] : memref<5xcomplex<f32>>
  affine.store %cos, %values[3] : memref<5xcomplex<f32>>
  affine.for %at = 0 to 4 {
    %value = affine.load %values[%at] : memref<5xcomplex<f32>>
    %re = complex.re %value : complex<f32>
    %im = complex.im %value : complex<f32>
    vector.print %re : f32
    vector.print %im : f32
  }
  return
}
