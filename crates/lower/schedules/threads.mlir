// A thread for each tile. The loops that reduce come first, and the others in the order of the
// result's memory, so that neighbouring threads write neighbouring elements.
%ordered = transform.structured.interchange %op iterator_interchange = ${ORDER} : (!transform.any_op) -> !transform.any_op
%tile, %threads = transform.structured.tile_using_forall %ordered tile_sizes ${TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
transform.annotate %threads "mgpu.threads" = %name : !transform.any_op, !transform.any_param
