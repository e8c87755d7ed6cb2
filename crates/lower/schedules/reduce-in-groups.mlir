// A work-group for each result. Its threads walk along the reduced row side by side, each with a
// partial result, and those are combined at the end.
%row, %groups = transform.structured.tile_using_forall %op tile_sizes ${RESULT_TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
transform.annotate %groups "mgpu.groups" = %name : !transform.any_op, !transform.any_param
%start, %partial, %combine, %loops = transform.structured.tile_reduction_using_for %row by tile_sizes = ${REDUCTION_TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
