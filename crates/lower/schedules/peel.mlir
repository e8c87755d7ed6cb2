// Follows a reduction's schedule. With the last, short step apart, the others need no mask.
%loop = transform.cast %loops : !transform.any_op to !transform.op<"scf.for">
%whole, %rest = transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!transform.any_op, !transform.any_op)
