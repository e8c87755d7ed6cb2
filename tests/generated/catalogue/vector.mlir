// The ops of the vector dialect that vectors.rs does not write, and those of several dimensions.

func.func @contract(%a: vector<6x!number>, %b: vector<6x!number>, %c: vector<4x!number>) -> vector<4x!number> {
  %x = vector.shape_cast %a : vector<6x!number> to vector<2x3x!number>
  %y = vector.shape_cast %b : vector<6x!number> to vector<3x2x!number>
  %z = vector.shape_cast %c : vector<4x!number> to vector<2x2x!number>
  %r = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]} %x, %y, %z : vector<2x3x!number>, vector<3x2x!number> into vector<2x2x!number>
  %flat = vector.shape_cast %r : vector<2x2x!number> to vector<4x!number>
  return %flat : vector<4x!number>
}

func.func @outerproduct(%a: vector<2x!number>, %b: vector<3x!number>, %c: vector<6x!number>) -> vector<6x!number> {
  %z = vector.shape_cast %c : vector<6x!number> to vector<2x3x!number>
  %r = vector.outerproduct %a, %b, %z : vector<2x!number>, vector<3x!number>
  %flat = vector.shape_cast %r : vector<2x3x!number> to vector<6x!number>
  return %flat : vector<6x!number>
}

func.func @fma(%a: vector<5x!whole>, %b: vector<5x!whole>) -> vector<5x!whole> {
  %r = vector.fma %a, %b, %a : vector<5x!whole>
  return %r : vector<5x!whole>
}

func.func @float_reduction(%a: vector<3x!whole>, %b: !whole) -> !whole {
  %r = vector.reduction <{{add mul minimumf maximumf minnumf maxnumf}}>, %a, %b : vector<3x!whole> into !whole
  return %r : !whole
}

func.func @integer_reduction(%a: vector<5x!integer>, %b: !integer) -> !integer {
  %r = vector.reduction <{{and or minui maxsi}}>, %a, %b : vector<5x!integer> into !integer
  return %r : !integer
}

func.func @multi_reduction(%a: vector<12x!number>, %b: vector<3x!number>) -> vector<3x!number> {
  %x = vector.shape_cast %a : vector<12x!number> to vector<2x3x2x!number>
  %r = vector.multi_reduction <add>, %x, %b [0, 2] : vector<2x3x2x!number> to vector<3x!number>
  return %r : vector<3x!number>
}

func.func @masked_reduction(%a: vector<6x!number>, %b: vector<2x!number>, %c: vector<6xi1>) -> vector<2x!number> {
  %x = vector.shape_cast %a : vector<6x!number> to vector<2x3x!number>
  %m = vector.shape_cast %c : vector<6xi1> to vector<2x3xi1>
  %r = vector.mask %m { vector.multi_reduction <add>, %x, %b [1] : vector<2x3x!number> to vector<2x!number> } : vector<2x3xi1> -> vector<2x!number>
  return %r : vector<2x!number>
}

func.func @scan(%a: vector<6x!number>, %b: vector<2x!number>) -> vector<6x!number> {
  %x = vector.shape_cast %a : vector<6x!number> to vector<2x3x!number>
  %r, %last = vector.scan <add>, %x, %b {inclusive = {{true false}}, reduction_dim = 1 : i64} : vector<2x3x!number>, vector<2x!number>
  %flat = vector.shape_cast %r : vector<2x3x!number> to vector<6x!number>
  return %flat : vector<6x!number>
}

func.func @broadcast(%a: vector<3x!any>) -> vector<6x!any> {
  %x = vector.shape_cast %a : vector<3x!any> to vector<3x1x!any>
  %r = vector.broadcast %x : vector<3x1x!any> to vector<3x2x!any>
  %flat = vector.shape_cast %r : vector<3x2x!any> to vector<6x!any>
  return %flat : vector<6x!any>
}

func.func @transpose(%a: vector<12x!any>) -> vector<12x!any> {
  %x = vector.shape_cast %a : vector<12x!any> to vector<2x3x2x!any>
  %r = vector.transpose %x, [2, 0, 1] : vector<2x3x2x!any> to vector<2x2x3x!any>
  %flat = vector.shape_cast %r : vector<2x2x3x!any> to vector<12x!any>
  return %flat : vector<12x!any>
}

func.func @interleave(%a: vector<6x!any>) -> vector<6x!any> {
  %even, %odd = vector.deinterleave %a : vector<6x!any> -> vector<3x!any>
  %r = vector.interleave %odd, %even : vector<3x!any> -> vector<6x!any>
  return %r : vector<6x!any>
}

func.func @elements(%a: vector<3x!any>) -> vector<3x!any> {
  %e:3 = vector.to_elements %a : vector<3x!any>
  %r = vector.from_elements %e#2, %e#0, %e#1 : vector<3x!any>
  return %r : vector<3x!any>
}

func.func @strided_slices(%a: vector<12x!any>) -> vector<12x!any> {
  %x = vector.shape_cast %a : vector<12x!any> to vector<3x4x!any>
  %part = vector.extract_strided_slice %x {offsets = [1, 1], sizes = [2, 3], strides = [1, 1]} : vector<3x4x!any> to vector<2x3x!any>
  %r = vector.insert_strided_slice %part, %x {offsets = [0, 0], strides = [1, 1]} : vector<2x3x!any> into vector<3x4x!any>
  %flat = vector.shape_cast %r : vector<3x4x!any> to vector<12x!any>
  return %flat : vector<12x!any>
}

func.func @no_dimensions(%a: !any) -> !any {
  %x = vector.broadcast %a : !any to vector<!any>
  %pair = vector.shuffle %x, %x [1, 0] : vector<!any>, vector<!any>
  %r = vector.extract %pair[1] : !any from vector<2x!any>
  return %r : !any
}

func.func @row_chosen_at_run_time(%a: vector<6x!any>, %b: i8, %c: i8) -> vector<6x!any> {
  %x = vector.shape_cast %a : vector<6x!any> to vector<3x2x!any>
  %from_end = arith.constant 3 : index
  %from_any = arith.index_castui %b : i8 to index
  %from = arith.remui %from_any, %from_end : index
  %to_end = arith.constant 3 : index
  %to_any = arith.index_castui %c : i8 to index
  %to = arith.remui %to_any, %to_end : index
  %row = vector.extract %x[%from] : vector<2x!any> from vector<3x2x!any>
  %r = vector.insert %row, %x[%to] : vector<2x!any> into vector<3x2x!any>
  %flat = vector.shape_cast %r : vector<3x2x!any> to vector<6x!any>
  return %flat : vector<6x!any>
}

func.func @masks(%a: i8, %b: i8) -> vector<15xi1> {
  %rows_end = arith.constant 5 : index
  %rows_any = arith.index_castui %a : i8 to index
  %rows = arith.remui %rows_any, %rows_end : index
  %columns_end = arith.constant 7 : index
  %columns_any = arith.index_castui %b : i8 to index
  %columns = arith.remui %columns_any, %columns_end : index
  %some = vector.create_mask %rows, %columns : vector<3x5xi1>
  %fixed = vector.constant_mask [2, 3] : vector<3x5xi1>
  %r = arith.xori %some, %fixed : vector<3x5xi1>
  %flat = vector.shape_cast %r : vector<3x5xi1> to vector<15xi1>
  return %flat : vector<15xi1>
}

func.func @narrowed_and_widened(%a: vector<16xi16>) -> vector<16xi64> {
  %x = arith.trunci %a : vector<16xi16> to vector<16xi8>
  %r = arith.extui %x : vector<16xi8> to vector<16xi64>
  return %r : vector<16xi64>
}

func.func @step(%a: vector<7xi64>) -> vector<7xi64> {
  %steps = vector.step : vector<7xindex>
  %x = arith.index_cast %steps : vector<7xindex> to vector<7xi64>
  %r = arith.muli %a, %x : vector<7xi64>
  return %r : vector<7xi64>
}

func.func @transposed_read_beyond_the_end(%a: vector<12x!stored>, %b: i8, %c: !stored) -> vector<6x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %at_end = arith.constant 3 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %r = vector.transfer_read %array[%at, %at], %c {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<3x4x!stored>, vector<3x2x!stored>
  %flat = vector.shape_cast %r : vector<3x2x!stored> to vector<6x!stored>
  return %flat : vector<6x!stored>
}

func.func @masked_write(%a: vector<12x!stored>, %b: i8, %c: vector<6x!stored>, %d: vector<6xi1>) -> vector<12x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %at_end = arith.constant 3 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %x = vector.shape_cast %c : vector<6x!stored> to vector<2x3x!stored>
  %m = vector.shape_cast %d : vector<6xi1> to vector<2x3xi1>
  vector.mask %m { vector.transfer_write %x, %array[%at, %at] : vector<2x3x!stored>, memref<3x4x!stored> } : vector<2x3xi1>
  %r = vector.load %line[%zero] : memref<12x!stored>, vector<12x!stored>
  return %r : vector<12x!stored>
}

func.func @load_of_rows(%a: vector<12x!stored>) -> vector<6x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %r = vector.load %array[%zero, %zero] : memref<3x4x!stored>, vector<2x3x!stored>
  %flat = vector.shape_cast %r : vector<2x3x!stored> to vector<6x!stored>
  return %flat : vector<6x!stored>
}

func.func @store_of_rows(%a: vector<12x!stored>, %b: vector<6x!stored>) -> vector<12x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %x = vector.shape_cast %b : vector<6x!stored> to vector<2x3x!stored>
  vector.store %x, %array[%zero, %zero] : memref<3x4x!stored>, vector<2x3x!stored>
  %r = vector.load %line[%zero] : memref<12x!stored>, vector<12x!stored>
  return %r : vector<12x!stored>
}

func.func @scatter(%a: vector<12x!stored>, %b: vector<4x!stored>, %c: vector<4xi1>) -> vector<12x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %offsets = arith.constant dense<[7, 0, 11, 3]> : vector<4xi32>
  vector.scatter %line[%zero][%offsets], %c, %b : memref<12x!stored>, vector<4xi32>, vector<4xi1>, vector<4x!stored>
  %r = vector.load %line[%zero] : memref<12x!stored>, vector<12x!stored>
  return %r : vector<12x!stored>
}

func.func @gather_of_rows(%a: vector<12x!stored>, %b: vector<4x!stored>, %c: vector<4xi1>) -> vector<4x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %x = vector.shape_cast %b : vector<4x!stored> to vector<2x2x!stored>
  %m = vector.shape_cast %c : vector<4xi1> to vector<2x2xi1>
  %offsets = arith.constant dense<[[7, 0], [11, 3]]> : vector<2x2xi32>
  %r = vector.gather %line[%zero][%offsets], %m, %x : memref<12x!stored>, vector<2x2xi32>, vector<2x2xi1>, vector<2x2x!stored> into vector<2x2x!stored>
  %flat = vector.shape_cast %r : vector<2x2x!stored> to vector<4x!stored>
  return %flat : vector<4x!stored>
}

func.func @type_cast(%a: vector<12x!stored>) -> vector<12x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %cell = vector.type_cast %array : memref<3x4x!stored> to memref<vector<3x4x!stored>>
  %r = memref.load %cell[] : memref<vector<3x4x!stored>>
  %flat = vector.shape_cast %r : vector<3x4x!stored> to vector<12x!stored>
  return %flat : vector<12x!stored>
}
