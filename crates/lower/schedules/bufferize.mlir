// A linalg.copy becomes a kernel, where a memref.copy would run on the host.
%buffers = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
    {bufferize_function_boundaries = true, allow_return_allocs_from_loops = true, memcpy_op = "linalg.copy"}
    : (!transform.any_op) -> !transform.any_op
