// The ops of the math dialect that expressions.rs and kernels.rs do not write.

func.func @near_logarithms(%a: !real) -> !real {
  %x = math.absf %a : !real
  %e = math.log %x : !real
  %two = math.log2 %x : !real
  %ten = math.log10 %x : !real
  %sum = arith.addf %e, %two : !real
  %r = arith.addf %sum, %ten : !real
  return %r : !real
}

func.func @near_roots(%a: !real) -> !real {
  %x = math.absf %a : !real
  %root = math.sqrt %x : !real
  %r = math.rsqrt %root : !real
  return %r : !real
}

func.func @near_acosh(%a: !real) -> !real {
  %two = arith.constant 2.0 : !real
  %x = arith.addf %a, %two : !real
  %r = math.acosh %x : !real
  return %r : !real
}

func.func @near_atan2(%a: !real, %b: !real) -> !real {
  %r = math.atan2 %a, %b : !real
  return %r : !real
}

func.func @near_powf(%a: !real, %b: !real) -> !real {
  %x = math.absf %a : !real
  %r = math.powf %x, %b : !real
  return %r : !real
}

func.func @near_fpowi(%a: !real, %b: i3) -> !real {
  %one = arith.constant 1.0 : !real
  %x = arith.addf %a, %one : !real
  %n = arith.extsi %b : i3 to i32
  %r = math.fpowi %x, %n : !real, i32
  return %r : !real
}

func.func @near_sincos(%a: !real) -> !real {
  %sine, %cosine = math.sincos %a : !real
  %r = arith.divf %sine, %cosine : !real
  return %r : !real
}

func.func @ipowi(%a: i3, %b: i4) -> i32 {
  %one = arith.constant 1 : i32
  %any = arith.extsi %a : i3 to i32
  %x = arith.ori %any, %one : i32
  %n = arith.extsi %b : i4 to i32
  %r = math.ipowi %x, %n : i32
  return %r : i32
}

func.func @fma(%a: vector<3x!whole>, %b: vector<3x!whole>) -> vector<3x!whole> {
  %r = math.fma %a, %b, %a : vector<3x!whole>
  return %r : vector<3x!whole>
}

func.func @copysign(%a: !float, %b: !whole) -> !float {
  %number = arith.fptosi %b : !whole to i32
  %sign = arith.sitofp %number : i32 to !float
  %r = math.copysign %a, %sign : !float
  return %r : !float
}

func.func @clampf(%a: !float) -> !float {
  %low = arith.constant -1.0 : !float
  %high = arith.constant 3.0 : !float
  %r = math.clampf %a to [%low, %high] : !float
  return %r : !float
}

func.func @classes(%a: !float) -> vector<4xi1> {
  %finite = math.isfinite %a : !float
  %infinite = math.isinf %a : !float
  %nan = math.isnan %a : !float
  %normal = math.isnormal %a : !float
  %r = vector.from_elements %finite, %infinite, %nan, %normal : vector<4xi1>
  return %r : vector<4xi1>
}
