// %base to the power of %count, which is unsigned, by repeated squaring.
func.func private @${NAME}(%base: ${T}, %count: i64) -> ${T} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %unit = arith.constant ${ONE} : ${T}
  %end:3 = scf.while (%product = %unit, %factor = %base, %left = %count) : (${T}, ${T}, i64) -> (${T}, ${T}, i64) {
    %more = arith.cmpi ne, %left, %zero : i64
    scf.condition(%more) %product, %factor, %left : ${T}, ${T}, i64
  } do {
  ^bit(%product: ${T}, %factor: ${T}, %left: i64):
    %odd = arith.trunci %left : i64 to i1
    %with = arith.mul${KIND} %product, %factor : ${T}
    %next = arith.select %odd, %with, %product : ${T}
    %square = arith.mul${KIND} %factor, %factor : ${T}
    %half = arith.shrui %left, %one : i64
    scf.yield %next, %square, %half : ${T}, ${T}, i64
  }
  return %end#0 : ${T}
}
