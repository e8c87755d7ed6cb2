!view = memref<?x?xf32, strided<[?, ?], offset: ?>>

memref.global "private" constant @table : memref<3xi32> = dense<[7, 8, 9]>

func.func @axpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %y, %c0 : memref<?xf32>
  gpu.launch blocks(%i, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %u = memref.load %x[%i] : memref<?xf32>
    %v = memref.load %y[%i] : memref<?xf32>
    %product = arith.mulf %a, %u : f32
    %sum = arith.addf %product, %v : f32
    memref.store %sum, %y[%i] : memref<?xf32>
    gpu.terminator
  }
  return
}

func.func @negate(%x: !view) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = memref.dim %x, %c0 : !view
  %columns = memref.dim %x, %c1 : !view
  gpu.launch blocks(%i, %j, %bz) in (%gx = %rows, %gy = %columns, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %u = memref.load %x[%i, %j] : !view
    %v = arith.negf %u : f32
    memref.store %v, %x[%i, %j] : !view
    gpu.terminator
  }
  %address = memref.extract_aligned_pointer_as_index %x : !view -> index
  return %address : index
}

func.func @count(%threads: index) -> memref<?xindex> {
  %c1 = arith.constant 1 : index
  %numbers = gpu.alloc(%threads) : memref<?xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    memref.store %i, %numbers[%i] : memref<?xindex>
    gpu.terminator
  }
  return %numbers : memref<?xindex>
}

func.func @fill(%x: memref<?xf32>, %threads: index) {
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    memref.store %one, %x[%i] : memref<?xf32>
    gpu.terminator
  }
  return
}

func.func @borrowed(%x: memref<2xbf16>) -> (memref<2xbf16>, memref<3xi32>) {
  %table = memref.get_global @table : memref<3xi32>
  return %x, %table : memref<2xbf16>, memref<3xi32>
}

// More of each kind than there are registers for.
func.func @echo(%a: i1, %b: f32, %c: i8, %d: f64, %e: i16, %f: f32, %g: i32, %h: f64, %i: i64,
                %j: f32, %k: index, %l: f64, %m: i8, %n: f32, %o: f64, %p: f32, %q: i32, %r: f64)
    -> (i1, f32, i8, f64, i16, f32, i32, f64, i64, f32, index, f64, i8, f32, f64, f32, i32, f64) {
  return %a, %b, %c, %d, %e, %f, %g, %h, %i, %j, %k, %l, %m, %n, %o, %p, %q, %r
      : i1, f32, i8, f64, i16, f32, i32, f64, i64, f32, index, f64, i8, f32, f64, f32, i32, f64
}

func.func @narrow(%x: f64) -> f32 {
  %y = arith.truncf %x : f64 to f32
  return %y : f32
}

func.func @odd(%x: i32) -> i1 {
  %y = arith.trunci %x : i32 to i1
  return %y : i1
}

func.func @assert_on_host(%holds: i1) {
  cf.assert %holds, "the host objects"
  return
}

func.func @assert_in_kernel(%holds: i1) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    cf.assert %holds, "the kernel objects"
    gpu.terminator
  }
  return
}

// Sets the first word, and returns once another thread has set the second.
func.func @handshake(%words: memref<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %old = memref.atomic_rmw assign %one, %words[%c0] : (i32, memref<2xi32>) -> i32
  scf.while : () -> () {
    %seen = memref.atomic_rmw addi %zero, %words[%c1] : (i32, memref<2xi32>) -> i32
    %waits = arith.cmpi eq, %seen, %zero : i32
    scf.condition(%waits)
  } do {
    scf.yield
  }
  return
}
