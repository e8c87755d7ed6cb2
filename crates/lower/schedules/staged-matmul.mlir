// A work-group for each tile of the result. Step by step, its threads copy a tile of each operand
// to workgroup memory, and multiply those.
%ordered = transform.structured.interchange %op iterator_interchange = ${ORDER} : (!transform.any_op) -> !transform.any_op
%block, %groups = transform.structured.tile_using_forall %ordered tile_sizes ${GROUP_TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
transform.annotate %groups "mgpu.groups" = %name : !transform.any_op, !transform.any_param
transform.annotate %groups "mgpu.staged" : !transform.any_op
%step, %steps = transform.structured.tile_using_for %block tile_sizes [${DEPTH}]
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
%staged = transform.structured.promote %step
    {operands_to_promote = [0, 1], memory_space = #gpu.address_space<workgroup>}
    : (!transform.any_op) -> !transform.any_op
%copies = transform.structured.match ops{["linalg.copy"]} in %steps : (!transform.any_op) -> !transform.any_op
%element, %copiers = transform.structured.tile_using_forall %copies tile_sizes ${COPY_TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
%tile, %threads = transform.structured.tile_using_forall %staged tile_sizes ${TILE}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
