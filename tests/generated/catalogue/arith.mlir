// The ops of the arith dialect that expressions.rs does not write.

func.func @ceildivsi(%a: i16, %b: i8) -> i32 {
  %one = arith.constant 1 : i32
  %x = arith.extsi %a : i16 to i32
  %any = arith.extsi %b : i8 to i32
  %y = arith.ori %any, %one : i32
  %r = arith.ceildivsi %x, %y : i32
  return %r : i32
}

func.func @index_casts(%a: vector<3x!integer>) -> vector<3xi64> {
  %x = arith.index_cast %a : vector<3x!integer> to vector<3xindex>
  %y = arith.index_castui %a : vector<3x!integer> to vector<3xindex>
  %sum = arith.addi %x, %y : vector<3xindex>
  %r = arith.index_cast %sum : vector<3xindex> to vector<3xi64>
  return %r : vector<3xi64>
}

func.func @truncf_to_nearest_even(%a: f32) -> vector<2xf32> {
  %h = arith.truncf %a to_nearest_even : f32 to f16
  %b = arith.truncf %a to_nearest_even : f32 to bf16
  %x = arith.extf %h : f16 to f32
  %y = arith.extf %b : bf16 to f32
  %r = vector.from_elements %x, %y : vector<2xf32>
  return %r : vector<2xf32>
}

func.func @truncf_downward(%a: f32) -> vector<2xf32> {
  %h = arith.truncf %a downward : f32 to f16
  %b = arith.truncf %a downward : f32 to bf16
  %x = arith.extf %h : f16 to f32
  %y = arith.extf %b : bf16 to f32
  %r = vector.from_elements %x, %y : vector<2xf32>
  return %r : vector<2xf32>
}

func.func @truncf_upward(%a: f32) -> vector<2xf32> {
  %h = arith.truncf %a upward : f32 to f16
  %b = arith.truncf %a upward : f32 to bf16
  %x = arith.extf %h : f16 to f32
  %y = arith.extf %b : bf16 to f32
  %r = vector.from_elements %x, %y : vector<2xf32>
  return %r : vector<2xf32>
}

func.func @truncf_toward_zero(%a: f32) -> vector<2xf32> {
  %h = arith.truncf %a toward_zero : f32 to f16
  %b = arith.truncf %a toward_zero : f32 to bf16
  %x = arith.extf %h : f16 to f32
  %y = arith.extf %b : bf16 to f32
  %r = vector.from_elements %x, %y : vector<2xf32>
  return %r : vector<2xf32>
}

func.func @truncf_to_nearest_away(%a: f32) -> vector<2xf32> {
  %h = arith.truncf %a to_nearest_away : f32 to f16
  %b = arith.truncf %a to_nearest_away : f32 to bf16
  %x = arith.extf %h : f16 to f32
  %y = arith.extf %b : bf16 to f32
  %r = vector.from_elements %x, %y : vector<2xf32>
  return %r : vector<2xf32>
}

func.func @small_floats(%a: !whole, %b: f32) -> f32 {
  %wide = arith.fptosi %a : !whole to i32
  %x = arith.sitofp %wide : i32 to !small
  %y = arith.truncf %b : f32 to !small
  %sum = arith.addf %x, %y : !small
  %r = arith.extf %sum : !small to f32
  return %r : f32
}

func.func @scaling_extf(%a: i4, %b: i3) -> f32 {
  %bias = arith.constant 124 : i8
  %step = arith.extui %b : i3 to i8
  %code = arith.addi %bias, %step : i8
  %scale = arith.bitcast %code : i8 to f8E8M0FNU
  %x = arith.bitcast %a : i4 to f4E2M1FN
  %r = arith.scaling_extf %x, %scale : f4E2M1FN, f8E8M0FNU to f32
  return %r : f32
}

func.func @scaling_truncf(%a: f32, %b: i3) -> f8E4M3FN {
  %bias = arith.constant 124 : i8
  %step = arith.extui %b : i3 to i8
  %code = arith.addi %bias, %step : i8
  %scale = arith.bitcast %code : i8 to f8E8M0FNU
  %r = arith.scaling_truncf %a, %scale : f32, f8E8M0FNU to f8E4M3FN
  return %r : f8E4M3FN
}

func.func @wide_conversions(%a: i128) -> vector<2xi64> {
  %signed = arith.sitofp %a : i128 to f64
  %unsigned = arith.uitofp %a : i128 to f32
  %x = arith.bitcast %signed : f64 to i64
  %bits = arith.bitcast %unsigned : f32 to i32
  %y = arith.extui %bits : i32 to i64
  %r = vector.from_elements %x, %y : vector<2xi64>
  return %r : vector<2xi64>
}

func.func @wide_integers_of_floats(%a: i64, %b: i6) -> i128 {
  %x = arith.sitofp %a : i64 to f64
  %one = arith.constant 1 : i64
  %distance = arith.extui %b : i6 to i64
  %power = arith.shli %one, %distance : i64
  %scale = arith.uitofp %power : i64 to f64
  %large = arith.mulf %x, %scale : f64
  %size = math.absf %large : f64
  %signed = arith.fptosi %large : f64 to i128
  %unsigned = arith.fptoui %size : f64 to i128
  %r = arith.addi %signed, %unsigned : i128
  %both = arith.addi %r, %signed : i128
  return %both : i128
}
