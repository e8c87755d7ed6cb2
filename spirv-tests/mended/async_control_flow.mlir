// RUN: mgpu run %s | FileCheck %s

// A loop of launches inside async.execute.
// CHECK: 50
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 50 : index
  %z = arith.constant 0 : i32
  %m = gpu.alloc host_shared () : memref<i32>
  memref.store %z, %m[] : memref<i32>
  %t = async.execute {
    scf.for %it = %c0 to %n step %c1 {
      gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
        %v = memref.load %m[] : memref<i32>
        %o = arith.constant 1 : i32
        %w = arith.addi %v, %o : i32
        memref.store %w, %m[] : memref<i32>
        gpu.terminator
      }
    }
    async.yield
  }
  async.await %t : !async.token
  %r = memref.load %m[] : memref<i32>
  vector.print %r : i32
  return
}
