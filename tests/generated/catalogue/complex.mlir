// The ops of the complex dialect. A function's result is summed so that nothing cancels.

func.func @near_function(%a: !real, %b: !real) -> !real {
  %z = complex.create %a, %b : complex<!real>
  %w = complex.{{conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh}} %z : complex<!real>
  %size = complex.abs %w : complex<!real>
  %re = complex.re %w : complex<!real>
  %im = complex.im %w : complex<!real>
  %four = arith.constant 4.0 : !real
  %base = math.fma %four, %size, %re : !real
  %r = arith.addf %base, %im : !real
  return %r : !real
}

func.func @near_of_two(%a: !real, %b: !real) -> !real {
  %z = complex.create %a, %b : complex<!real>
  %y = complex.constant [1.5 : !real, -0.25 : !real] : complex<!real>
  %w = complex.{{atan2 div pow}} %y, %z : complex<!real>
  %size = complex.abs %w : complex<!real>
  %re = complex.re %w : complex<!real>
  %im = complex.im %w : complex<!real>
  %four = arith.constant 4.0 : !real
  %base = math.fma %four, %size, %re : !real
  %r = arith.addf %base, %im : !real
  return %r : !real
}

func.func @near_powi(%a: !real, %b: !real, %c: i2) -> !real {
  %one = arith.constant 1.0 : !real
  %x = arith.addf %a, %one : !real
  %z = complex.create %x, %b : complex<!real>
  %n = arith.extsi %c : i2 to i32
  %w = complex.powi %z, %n : complex<!real>, i32
  %size = complex.abs %w : complex<!real>
  %re = complex.re %w : complex<!real>
  %im = complex.im %w : complex<!real>
  %four = arith.constant 4.0 : !real
  %base = math.fma %four, %size, %re : !real
  %r = arith.addf %base, %im : !real
  return %r : !real
}

func.func @near_angle(%a: !real, %b: !real) -> !real {
  %z = complex.create %a, %b : complex<!real>
  %r = complex.angle %z : complex<!real>
  return %r : !real
}

func.func @comparison(%a: f32, %b: f32, %c: f32) -> i1 {
  %z = complex.create %a, %b : complex<f32>
  %w = complex.create %a, %c : complex<f32>
  %r = complex.{{eq neq}} %z, %w : complex<f32>
  return %r : i1
}

func.func @bitcast(%a: i64) -> i64 {
  %z = complex.bitcast %a : i64 to complex<f32>
  %re = complex.re %z : complex<f32>
  %im = complex.im %z : complex<f32>
  %w = complex.create %im, %re : complex<f32>
  %r = complex.bitcast %w : complex<f32> to i64
  return %r : i64
}
