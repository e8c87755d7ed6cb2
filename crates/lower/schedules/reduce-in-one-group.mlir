// As reduce-in-groups.mlir, for a single result.
%start, %partial, %combine, %loops = transform.structured.tile_reduction_using_for %op by tile_sizes = ${REDUCTION_TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
