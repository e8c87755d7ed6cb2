// Follows threads.mlir. A tile is summed in private memory, which drivers keep in registers.
%private = transform.structured.promote %tile {operands_to_promote = ${RESULTS}, use_alloca}
    : (!transform.any_op) -> !transform.any_op
