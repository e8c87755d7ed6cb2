// C + A * B, in which a lane holds the elements lane, lane + size, ... of each matrix, counted
// along its rows. Each lane fetches the rows and columns that its own elements need.
func.func private @${NAME}(%a: vector<${A}x${T}>, %b: vector<${B}x${T}>, %c: vector<${C}x${T}>) -> vector<${C}x${T}> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = arith.constant ${LANES} : index
  %columns = arith.constant ${N} : index
  %depth = arith.constant ${K} : index
  %inA = arith.constant ${ALL_A} : index
  %inB = arith.constant ${ALL_B} : index
  %mine = arith.constant ${C} : index
  %lane = gpu.lane_id

  %wholeA = memref.alloca() : memref<${ALL_A}x${T}>
  scf.for %at = %c0 to %inA step %c1 {
    %slot = arith.divui %at, %size : index
    %holder = arith.remui %at, %size : index
    %source = arith.index_castui %holder : index to i32
    %offered = vector.extract %a[%slot] : ${T} from vector<${A}x${T}>
    %element = func.call @${FETCH}(%offered, %source) : (${T}, i32) -> ${T}
    memref.store %element, %wholeA[%at] : memref<${ALL_A}x${T}>
  }
  %wholeB = memref.alloca() : memref<${ALL_B}x${T}>
  scf.for %at = %c0 to %inB step %c1 {
    %slot = arith.divui %at, %size : index
    %holder = arith.remui %at, %size : index
    %source = arith.index_castui %holder : index to i32
    %offered = vector.extract %b[%slot] : ${T} from vector<${B}x${T}>
    %element = func.call @${FETCH}(%offered, %source) : (${T}, i32) -> ${T}
    memref.store %element, %wholeB[%at] : memref<${ALL_B}x${T}>
  }

  %d = scf.for %slot = %c0 to %mine step %c1 iter_args(%done = %c) -> vector<${C}x${T}> {
    %before = arith.muli %slot, %size : index
    %at = arith.addi %before, %lane : index
    %row = arith.divui %at, %columns : index
    %column = arith.remui %at, %columns : index
    %rowStart = arith.muli %row, %depth : index
    %start = vector.extract %c[%slot] : ${T} from vector<${C}x${T}>
    %sum = scf.for %k = %c0 to %depth step %c1 iter_args(%partial = %start) -> ${T} {
      %atA = arith.addi %rowStart, %k : index
      %kStart = arith.muli %k, %columns : index
      %atB = arith.addi %kStart, %column : index
      %x = memref.load %wholeA[%atA] : memref<${ALL_A}x${T}>
      %y = memref.load %wholeB[%atB] : memref<${ALL_B}x${T}>
      %product = arith.mul${KIND} %x, %y : ${T}
      %next = arith.add${KIND} %partial, %product : ${T}
      scf.yield %next : ${T}
    }
    %more = vector.insert %sum, %done[%slot] : ${T} into vector<${C}x${T}>
    scf.yield %more : vector<${C}x${T}>
  }
  return %d : vector<${C}x${T}>
}
