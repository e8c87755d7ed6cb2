// Combines the values of the threads of a block for which %takes holds. All threads call it.
// Each subgroup reduces its own, and the first then reduces their totals.

// A slot for each subgroup, and a last one for the result.
memref.global "private" @${NAME}_totals : memref<${SLOTS}x${T}, 3> = uninitialized
memref.global "private" @${NAME}_filled : memref<${SLOTS}xi32, 3> = uninitialized

func.func private @${NAME}(%value: ${T}, %takes: i1) -> ${T} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %false = arith.constant false
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %slots = arith.constant ${SLOTS} : index
  %last = arith.subi %slots, %c1 : index
  %totals = memref.get_global @${NAME}_totals : memref<${SLOTS}x${T}, 3>
  %filled = memref.get_global @${NAME}_filled : memref<${SLOTS}xi32, 3>
  %lane = func.call @${LANE}() : () -> i32
  %size = func.call @${SIZE}() : () -> i32
  %subgroup = gpu.subgroup_id : index
  %subgroups = gpu.num_subgroups : index

  %taking = func.call @${BALLOT}(%takes) : (i1) -> i32
  %total = func.call @${REDUCE}(%value, %taking, %one, %size) : (${T}, i32, i32, i32) -> ${T}
  %none = arith.cmpi eq, %taking, %zero : i32
  %lowest = math.cttz %taking : i32
  %speaker = arith.select %none, %zero, %lowest : i32
  %speaks = arith.cmpi eq, %lane, %speaker : i32
  scf.if %speaks {
    memref.store %total, %totals[%subgroup] : memref<${SLOTS}x${T}, 3>
    memref.store %taking, %filled[%subgroup] : memref<${SLOTS}xi32, 3>
  }
  gpu.barrier

  %leads = arith.cmpi eq, %subgroup, %c0 : index
  scf.if %leads {
    %start = arith.index_castui %lane : i32 to index
    %step = arith.index_castui %size : i32 to index
    // A lane has several slots only in a block of more subgroups than a subgroup has lanes.
    %mine:2 = scf.for %slot = %start to %subgroups step %step iter_args(%sum = %value, %has = %false) -> (${T}, i1) {
      %mask = memref.load %filled[%slot] : memref<${SLOTS}xi32, 3>
      %counts = arith.cmpi ne, %mask, %zero : i32
      %part = memref.load %totals[%slot] : memref<${SLOTS}x${T}, 3>
      %both = arith.andi %has, %counts : i1
      %next = scf.if %both -> ${T} {
        %combined = func.call @${COMBINE}(%sum, %part) : (${T}, ${T}) -> ${T}
        scf.yield %combined : ${T}
      } else {
        %either = arith.select %has, %sum, %part : ${T}
        scf.yield %either : ${T}
      }
      %any = arith.ori %has, %counts : i1
      scf.yield %next, %any : ${T}, i1
    }
    %having = func.call @${BALLOT}(%mine#1) : (i1) -> i32
    %all = func.call @${REDUCE}(%mine#0, %having, %one, %size) : (${T}, i32, i32, i32) -> ${T}
    %writer = math.cttz %having : i32
    %writes = arith.cmpi eq, %lane, %writer : i32
    scf.if %writes {
      memref.store %all, %totals[%last] : memref<${SLOTS}x${T}, 3>
    }
  }
  // The next call writes the result only after its own first barrier, so two are enough.
  gpu.barrier
  %result = memref.load %totals[%last] : memref<${SLOTS}x${T}, 3>
  return %result : ${T}
}
