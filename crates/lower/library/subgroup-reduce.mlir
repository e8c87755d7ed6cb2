// Combines the values of the lanes in the mask %taking that share a cluster with this one. The
// lanes of a cluster lie %stride apart within %span. Each of them gets the same result.
//
// It is a butterfly that steps over absent lanes, so it needs no neutral element. Before each
// round, all taking lanes of a group hold that group's total, and any one can speak for it.
func.func private @${NAME}(%value: ${T}, %taking: i32, %stride: i32, %span: i32) -> ${T} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %all = arith.constant -1 : i32
  %lane = func.call @${LANE}() : () -> i32
  %end:3 = scf.while (%total = %value, %step = %stride, %shape = %one) : (${T}, i32, i32) -> (${T}, i32, i32) {
    %more = arith.cmpi ult, %step, %span : i32
    scf.condition(%more) %total, %step, %shape : ${T}, i32, i32
  } do {
  ^round(%total: ${T}, %step: i32, %shape: i32):
    %within = arith.subi %step, %stride : i32
    %outside = arith.xori %within, %all : i32
    %opposite = arith.xori %lane, %step : i32
    %first = arith.andi %opposite, %outside : i32
    %group = arith.shli %shape, %first : i32
    %partners = arith.andi %group, %taking : i32
    %found = arith.cmpi ne, %partners, %zero : i32
    %partner = math.cttz %partners : i32
    %source = arith.select %found, %partner, %lane : i32
    %theirs = func.call @${FETCH}(%total, %source) : (${T}, i32) -> ${T}
    %own = arith.shli %one, %lane : i32
    %listed = arith.andi %own, %taking : i32
    %takes = arith.cmpi ne, %listed, %zero : i32
    %both = arith.andi %found, %takes : i1
    %next = scf.if %both -> ${T} {
      // Both groups combine in one order, and so agree.
      %lower = arith.cmpi ult, %lane, %source : i32
      %left = arith.select %lower, %total, %theirs : ${T}
      %right = arith.select %lower, %theirs, %total : ${T}
      %sum = func.call @${COMBINE}(%left, %right) : (${T}, ${T}) -> ${T}
      scf.yield %sum : ${T}
    } else {
      scf.yield %total : ${T}
    }
    %double = arith.addi %step, %step : i32
    %moved = arith.shli %shape, %step : i32
    %grown = arith.ori %shape, %moved : i32
    scf.yield %next, %double, %grown : ${T}, i32, i32
  }
  return %end#0 : ${T}
}
