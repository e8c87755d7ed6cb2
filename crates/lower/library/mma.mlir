// C + A * B, in which a lane holds the elements lane, lane + size, ... of each matrix, counted
// along its rows. All lanes must offer the same slot, so they go through each slot that one needs.
func.func private @${NAME}(%a: vector<${A}x${T}>, %b: vector<${B}x${T}>, %c: vector<${C}x${T}>) -> vector<${C}x${T}> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = arith.constant ${LANES} : index
  %columns = arith.constant ${N} : index
  %depth = arith.constant ${K} : index
  %mine = arith.constant ${C} : index
  %lane = gpu.lane_id
  %lastLane = arith.subi %size, %c1 : index
  %lastColumn = arith.subi %columns, %c1 : index

  %d = scf.for %slot = %c0 to %mine step %c1 iter_args(%done = %c) -> vector<${C}x${T}> {
    %before = arith.muli %slot, %size : index
    %at = arith.addi %before, %lane : index
    %highest = arith.addi %before, %lastLane : index
    %row = arith.divui %at, %columns : index
    %topRow = arith.divui %before, %columns : index
    %bottomRow = arith.divui %highest, %columns : index
    %column = arith.remui %at, %columns : index
    %rowStart = arith.muli %row, %depth : index
    %topStart = arith.muli %topRow, %depth : index
    %bottomStart = arith.muli %bottomRow, %depth : index
    %start = vector.extract %c[%slot] : ${T} from vector<${C}x${T}>
    %sum = scf.for %k = %c0 to %depth step %c1 iter_args(%partial = %start) -> ${T} {
      %atA = arith.addi %rowStart, %k : index
      %lowestA = arith.addi %topStart, %k : index
      %highestA = arith.addi %bottomStart, %k : index
      %holderA = arith.remui %atA, %size : index
      %sourceA = arith.index_castui %holderA : index to i32
      %wantedA = arith.divui %atA, %size : index
      %firstA = arith.divui %lowestA, %size : index
      %lastA = arith.divui %highestA, %size : index
      %endA = arith.addi %lastA, %c1 : index
      %x = scf.for %from = %firstA to %endA step %c1 iter_args(%found = %start) -> ${T} {
        %offered = vector.extract %a[%from] : ${T} from vector<${A}x${T}>
        %element = func.call @${FETCH}(%offered, %sourceA) : (${T}, i32) -> ${T}
        %isWanted = arith.cmpi eq, %from, %wantedA : index
        %kept = arith.select %isWanted, %element, %found : ${T}
        scf.yield %kept : ${T}
      }

      %lowestB = arith.muli %k, %columns : index
      %atB = arith.addi %lowestB, %column : index
      %highestB = arith.addi %lowestB, %lastColumn : index
      %holderB = arith.remui %atB, %size : index
      %sourceB = arith.index_castui %holderB : index to i32
      %wantedB = arith.divui %atB, %size : index
      %firstB = arith.divui %lowestB, %size : index
      %lastB = arith.divui %highestB, %size : index
      %endB = arith.addi %lastB, %c1 : index
      %y = scf.for %from = %firstB to %endB step %c1 iter_args(%found = %start) -> ${T} {
        %offered = vector.extract %b[%from] : ${T} from vector<${B}x${T}>
        %element = func.call @${FETCH}(%offered, %sourceB) : (${T}, i32) -> ${T}
        %isWanted = arith.cmpi eq, %from, %wantedB : index
        %kept = arith.select %isWanted, %element, %found : ${T}
        scf.yield %kept : ${T}
      }

      %product = arith.mul${KIND} %x, %y : ${T}
      %next = arith.add${KIND} %partial, %product : ${T}
      scf.yield %next : ${T}
    }
    %more = vector.insert %sum, %done[%slot] : ${T} into vector<${C}x${T}>
    scf.yield %more : vector<${C}x${T}>
  }
  return %d : vector<${C}x${T}>
}
