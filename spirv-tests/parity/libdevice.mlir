// REQUIRES: llvm-route
// REQUIRES: fp64
// RUN: mgpu run %s | FileCheck %s

// The values are those of Python's math module.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func private @__nv_expf(f32) -> f32
    func.func private @__nv_logf(f32) -> f32
    func.func private @__nv_fast_logf(f32) -> f32
    func.func private @__nv_log1pf(f32) -> f32
    func.func private @__nv_sinf(f32) -> f32
    func.func private @__nv_tanhf(f32) -> f32
    func.func private @__nv_erff(f32) -> f32
    func.func private @__nv_cbrtf(f32) -> f32
    func.func private @__nv_rsqrtf(f32) -> f32
    func.func private @__nv_exp10f(f32) -> f32
    func.func private @__nv_sinpif(f32) -> f32
    func.func private @__nv_tgammaf(f32) -> f32
    func.func private @__nv_lgammaf(f32) -> f32
    func.func private @__nv_rintf(f32) -> f32
    func.func private @__nv_saturatef(f32) -> f32
    func.func private @__nv_fabsf(f32) -> f32
    func.func private @__nv_powf(f32, f32) -> f32
    func.func private @__nv_fmaxf(f32, f32) -> f32
    func.func private @__nv_fmodf(f32, f32) -> f32
    func.func private @__nv_hypotf(f32, f32) -> f32
    func.func private @__nv_atan2f(f32, f32) -> f32
    func.func private @__nv_fast_fdividef(f32, f32) -> f32
    func.func private @__nv_erf(f64) -> f64
    func.func private @__nv_ldexpf(f32, i32) -> f32
    func.func private @__nv_powif(f32, i32) -> f32
    func.func private @__nv_popc(i32) -> i32
    func.func private @__nv_clz(i32) -> i32
    func.func private @__nv_isnanf(f32) -> i32
    gpu.func @call(%x: f32, %y: f32, %n: i32) kernel {
      %wide = arith.extf %x : f32 to f64
      %expf = func.call @__nv_expf(%x) : (f32) -> f32
      // CHECK: expf 2.1170{{$}}
      gpu.printf "expf %.4f\n", %expf : f32
      %logf = func.call @__nv_logf(%x) : (f32) -> f32
      // CHECK: logf -0.2877{{$}}
      gpu.printf "logf %.4f\n", %logf : f32
      %fast_logf = func.call @__nv_fast_logf(%x) : (f32) -> f32
      // CHECK: fast_logf -0.2877{{$}}
      gpu.printf "fast_logf %.4f\n", %fast_logf : f32
      %log1pf = func.call @__nv_log1pf(%x) : (f32) -> f32
      // CHECK: log1pf 0.5596{{$}}
      gpu.printf "log1pf %.4f\n", %log1pf : f32
      %sinf = func.call @__nv_sinf(%x) : (f32) -> f32
      // CHECK: sinf 0.6816{{$}}
      gpu.printf "sinf %.4f\n", %sinf : f32
      %tanhf = func.call @__nv_tanhf(%x) : (f32) -> f32
      // CHECK: tanhf 0.6351{{$}}
      gpu.printf "tanhf %.4f\n", %tanhf : f32
      %erff = func.call @__nv_erff(%x) : (f32) -> f32
      // CHECK: erff 0.7112{{$}}
      gpu.printf "erff %.4f\n", %erff : f32
      %cbrtf = func.call @__nv_cbrtf(%x) : (f32) -> f32
      // CHECK: cbrtf 0.9086{{$}}
      gpu.printf "cbrtf %.4f\n", %cbrtf : f32
      %rsqrtf = func.call @__nv_rsqrtf(%x) : (f32) -> f32
      // CHECK: rsqrtf 1.1547{{$}}
      gpu.printf "rsqrtf %.4f\n", %rsqrtf : f32
      %exp10f = func.call @__nv_exp10f(%x) : (f32) -> f32
      // CHECK: exp10f 5.6234{{$}}
      gpu.printf "exp10f %.4f\n", %exp10f : f32
      %sinpif = func.call @__nv_sinpif(%x) : (f32) -> f32
      // CHECK: sinpif 0.7071{{$}}
      gpu.printf "sinpif %.4f\n", %sinpif : f32
      %tgammaf = func.call @__nv_tgammaf(%x) : (f32) -> f32
      // CHECK: tgammaf 1.2254{{$}}
      gpu.printf "tgammaf %.4f\n", %tgammaf : f32
      %lgammaf = func.call @__nv_lgammaf(%x) : (f32) -> f32
      // CHECK: lgammaf 0.2033{{$}}
      gpu.printf "lgammaf %.4f\n", %lgammaf : f32
      %rintf = func.call @__nv_rintf(%x) : (f32) -> f32
      // CHECK: rintf 1.0000{{$}}
      gpu.printf "rintf %.4f\n", %rintf : f32
      %saturatef = func.call @__nv_saturatef(%x) : (f32) -> f32
      // CHECK: saturatef 0.7500{{$}}
      gpu.printf "saturatef %.4f\n", %saturatef : f32
      %fabsf = func.call @__nv_fabsf(%x) : (f32) -> f32
      // CHECK: fabsf 0.7500{{$}}
      gpu.printf "fabsf %.4f\n", %fabsf : f32
      %powf = func.call @__nv_powf(%x, %y) : (f32, f32) -> f32
      // CHECK: powf 0.4871{{$}}
      gpu.printf "powf %.4f\n", %powf : f32
      %fmaxf = func.call @__nv_fmaxf(%x, %y) : (f32, f32) -> f32
      // CHECK: fmaxf 2.5000{{$}}
      gpu.printf "fmaxf %.4f\n", %fmaxf : f32
      %fmodf = func.call @__nv_fmodf(%x, %y) : (f32, f32) -> f32
      // CHECK: fmodf 0.7500{{$}}
      gpu.printf "fmodf %.4f\n", %fmodf : f32
      %hypotf = func.call @__nv_hypotf(%x, %y) : (f32, f32) -> f32
      // CHECK: hypotf 2.6101{{$}}
      gpu.printf "hypotf %.4f\n", %hypotf : f32
      %atan2f = func.call @__nv_atan2f(%x, %y) : (f32, f32) -> f32
      // CHECK: atan2f 0.2915{{$}}
      gpu.printf "atan2f %.4f\n", %atan2f : f32
      %fast_fdividef = func.call @__nv_fast_fdividef(%x, %y) : (f32, f32) -> f32
      // CHECK: fast_fdividef 0.3000{{$}}
      gpu.printf "fast_fdividef %.4f\n", %fast_fdividef : f32
      %erf = func.call @__nv_erf(%wide) : (f64) -> f64
      // CHECK: erf 0.7112{{$}}
      gpu.printf "erf %.4f\n", %erf : f64
      %ldexpf = func.call @__nv_ldexpf(%x, %n) : (f32, i32) -> f32
      // CHECK: ldexpf 24.0000{{$}}
      gpu.printf "ldexpf %.4f\n", %ldexpf : f32
      %powif = func.call @__nv_powif(%y, %n) : (f32, i32) -> f32
      // CHECK: powif 97.65{{[0-9]+}}{{$}}
      gpu.printf "powif %.4f\n", %powif : f32
      %popc = func.call @__nv_popc(%n) : (i32) -> i32
      // CHECK: popc 2{{$}}
      gpu.printf "popc %d\n", %popc : i32
      %clz = func.call @__nv_clz(%n) : (i32) -> i32
      // CHECK: clz 29{{$}}
      gpu.printf "clz %d\n", %clz : i32
      %isnanf = func.call @__nv_isnanf(%x) : (f32) -> i32
      // CHECK: isnanf 0{{$}}
      gpu.printf "isnanf %d\n", %isnanf : i32
      gpu.return
    }
  }
  func.func @main() {
    %one = arith.constant 1 : index
    %x = arith.constant 0.75 : f32
    %y = arith.constant 2.5 : f32
    %n = arith.constant 5 : i32
    gpu.launch_func @kernels::@call blocks in (%one, %one, %one) threads in (%one, %one, %one)
        args(%x : f32, %y : f32, %n : i32)
    return
  }
}
