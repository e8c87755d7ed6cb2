// Gives the device's copy of every constant, and makes it at the first call.
func.func private @mgpu_weights() -> ${BLOCK} {
  %ready = memref.get_global @mgpu_weights_ready : memref<i1>
  %saved = memref.get_global @mgpu_weights_block : memref<${BLOCK}>
  %is_ready = memref.load %ready[] : memref<i1>
  scf.if %is_ready {
  } else {
    %block = gpu.alloc () : ${BLOCK}
    ${COPIES}
    memref.store %block, %saved[] : memref<${BLOCK}>
    %true = arith.constant true
    memref.store %true, %ready[] : memref<i1>
  }
  %weights = memref.load %saved[] : memref<${BLOCK}>
  return %weights : ${BLOCK}
}
func.func private @mgpu_free_weights() {
  %ready = memref.get_global @mgpu_weights_ready : memref<i1>
  %saved = memref.get_global @mgpu_weights_block : memref<${BLOCK}>
  %is_ready = memref.load %ready[] : memref<i1>
  scf.if %is_ready {
    %block = memref.load %saved[] : memref<${BLOCK}>
    gpu.dealloc %block : ${BLOCK}
    %false = arith.constant false
    memref.store %false, %ready[] : memref<i1>
  }
  return
}
memref.global "private" @mgpu_weights_ready : memref<i1> = dense<false>
memref.global "private" @mgpu_weights_block : memref<${BLOCK}> = uninitialized
