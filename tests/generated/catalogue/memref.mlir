// The ops of the memref dialect, on a thread's own memory.

func.func @subview(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %at_end = arith.constant 2 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %view = memref.subview %array[%at, 1] [2, 2] [1, 2] : memref<3x4x!stored> to memref<2x2x!stored, strided<[4, 2], offset: ?>>
  %r = memref.load %view[%at, %at] : memref<2x2x!stored, strided<[4, 2], offset: ?>>
  return %r : !stored
}

func.func @transpose_and_copy(%a: vector<12x!stored>) -> vector<12x!stored> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %turned = memref.transpose %array (i, j) -> (j, i) : memref<3x4x!stored> to memref<4x3x!stored, strided<[1, 4]>>
  %copy = memref.alloc() : memref<4x3x!stored>
  memref.copy %turned, %copy : memref<4x3x!stored, strided<[1, 4]>> to memref<4x3x!stored>
  %flat = memref.collapse_shape %copy [[0, 1]] : memref<4x3x!stored> into memref<12x!stored>
  %r = vector.load %flat[%zero] : memref<12x!stored>, vector<12x!stored>
  memref.dealloc %copy : memref<4x3x!stored>
  return %r : vector<12x!stored>
}

func.func @reinterpret_cast(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %at_end = arith.constant 3 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %array : memref<3x4x!stored> -> memref<!stored>, index, index, index, index, index
  %column = memref.reinterpret_cast %base to offset: [%at], sizes: [%sizes#0], strides: [%strides#0] : memref<!stored> to memref<?x!stored, strided<[?], offset: ?>>
  %r = memref.load %column[%at] : memref<?x!stored, strided<[?], offset: ?>>
  return %r : !stored
}

func.func @reshape(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %at_end = arith.constant 2 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %shape = memref.alloca() : memref<2xi32>
  %sizes = arith.constant dense<[2, 6]> : vector<2xi32>
  vector.store %sizes, %shape[%zero] : memref<2xi32>, vector<2xi32>
  %rows = memref.reshape %line(%shape) : (memref<12x!stored>, memref<2xi32>) -> memref<?x?x!stored>
  %r = memref.load %rows[%at, %at] : memref<?x?x!stored>
  return %r : !stored
}

func.func @unranked(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %any = memref.cast %array : memref<3x4x!stored> to memref<*x!stored>
  %rank = memref.rank %any : memref<*x!stored>
  %rows = memref.dim %any, %zero : memref<*x!stored>
  %back = memref.cast %any : memref<*x!stored> to memref<?x?x!stored>
  %r = memref.load %back[%rank, %rows] : memref<?x?x!stored>
  return %r : !stored
}

func.func @dimension_chosen_at_run_time(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %array = memref.expand_shape %line [[0, 1]] output_shape [3, 4] : memref<12x!stored> into memref<3x4x!stored>
  %at_end = arith.constant 2 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %size = memref.dim %array, %at : memref<3x4x!stored>
  %r = memref.load %line[%size] : memref<12x!stored>
  return %r : !stored
}

func.func @view(%a: vector<16xi8>, %b: i8) -> i32 {
  %zero = arith.constant 0 : index
  %bytes = memref.alloca() {alignment = 16} : memref<16xi8>
  vector.store %a, %bytes[%zero] : memref<16xi8>, vector<16xi8>
  %four = arith.constant 4 : index
  %words = memref.view %bytes[%four][] : memref<16xi8> to memref<3xi32>
  %at_end = arith.constant 3 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %r = memref.load %words[%at] : memref<3xi32>
  return %r : i32
}

func.func @realloc(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloc() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %longer = memref.realloc %line : memref<12x!stored> to memref<20x!stored>
  %at_end = arith.constant 12 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %r = memref.load %longer[%at] : memref<20x!stored>
  return %r : !stored
}

func.func @bounded_allocation(%a: !stored, %b: i8) -> !stored {
  %at_end = arith.constant 9 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %one = arith.constant 1 : index
  %length = arith.addi %at, %one : index
  %r = memref.alloca_scope -> !stored {
  %line = memref.{{alloc alloca}}(%length) : memref<?x!stored>
  memref.store %a, %line[%at] : memref<?x!stored>
  %value = memref.load %line[%at] : memref<?x!stored>
  memref.alloca_scope.return %value : !stored
  }
  return %r : !stored
}

func.func @hints(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %at_end = arith.constant 12 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %other = memref.alloca() : memref<2xi8>
  %aligned = memref.assume_alignment %line, 1 : memref<12x!stored>
  %apart:2 = memref.distinct_objects %aligned, %other : memref<12x!stored>, memref<2xi8>
  memref.prefetch %line[%at], read, locality<3>, data : memref<12x!stored>
  %r = memref.load %apart#0[%at] : memref<12x!stored>
  return %r : !stored
}

func.func @address(%a: vector<12x!stored>) -> i64 {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<12x!stored>
  vector.store %a, %line[%zero] : memref<12x!stored>, vector<12x!stored>
  %tail = memref.subview %line[4] [8] [1] : memref<12x!stored> to memref<8x!stored, strided<[1], offset: 4>>
  %x = memref.extract_aligned_pointer_as_index %line : memref<12x!stored> -> index
  %y = memref.extract_aligned_pointer_as_index %tail : memref<8x!stored, strided<[1], offset: 4>> -> index
  %distance = arith.subi %x, %y : index
  %r = arith.index_cast %distance : index to i64
  return %r : i64
}

func.func @private_space(%a: vector<12x!stored>, %b: i8) -> !stored {
  %zero = arith.constant 0 : index
  %own = memref.alloca() : memref<12x!stored, #gpu.address_space<private>>
  vector.store %a, %own[%zero] : memref<12x!stored, #gpu.address_space<private>>, vector<12x!stored>
  %line = memref.memory_space_cast %own : memref<12x!stored, #gpu.address_space<private>> to memref<12x!stored>
  %at_end = arith.constant 12 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %r = memref.load %line[%at] : memref<12x!stored>
  return %r : !stored
}

memref.global "private" constant @$_table : memref<4x!whole> = dense<[1.0, -2.0, 0.5, 3.0]>
func.func @global(%b: i8) -> !whole {
  %table = memref.get_global @$_table : memref<4x!whole>
  %at_end = arith.constant 4 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %r = memref.load %table[%at] : memref<4x!whole>
  return %r : !whole
}

func.func @private_atomics(%a: vector<4xi16>, %b: i8) -> vector<4xi16> {
  %zero = arith.constant 0 : index
  %line = memref.alloca() : memref<4xi16>
  vector.store %a, %line[%zero] : memref<4xi16>, vector<4xi16>
  %at_end = arith.constant 4 : index
  %at_any = arith.index_castui %b : i8 to index
  %at = arith.remui %at_any, %at_end : index
  %three = arith.constant 3 : i16
  %old = memref.atomic_rmw {{muli xori assign addi}} %three, %line[%at] : (i16, memref<4xi16>) -> i16
  %older = memref.generic_atomic_rmw %line[%zero] : memref<4xi16> {
  ^bb0(%seen: i16):
  %new = arith.subi %seen, %old : i16
  memref.atomic_yield %new : i16
  }
  %r = vector.load %line[%zero] : memref<4xi16>, vector<4xi16>
  return %r : vector<4xi16>
}
