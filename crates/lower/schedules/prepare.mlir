// Takes apart the ops that have no loops of their own, and lets elementwise ones be fused.
// Contractions and convolutions keep their names for now: fused into one of those, a producer
// would be computed again for every use of its result.
%softmax = transform.structured.match ops{["linalg.softmax"]} in %root : (!transform.any_op) -> !transform.any_op
%parts = transform.structured.decompose_interface %softmax : (!transform.any_op) -> !transform.any_op

%packs = transform.structured.match ops{["linalg.pack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.pack">
transform.foreach %packs : !transform.op<"linalg.pack"> {
^bb0(%pack: !transform.op<"linalg.pack">):
  %lowered:3 = transform.structured.lower_pack %pack : (!transform.op<"linalg.pack">)
      -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
}
%unpacks = transform.structured.match ops{["linalg.unpack"]} in %root : (!transform.any_op) -> !transform.op<"linalg.unpack">
transform.foreach %unpacks : !transform.op<"linalg.unpack"> {
^bb0(%unpack: !transform.op<"linalg.unpack">):
  %lowered:${UNPACK_COUNT} = transform.structured.lower_unpack %unpack : (!transform.op<"linalg.unpack">)
      -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">,
          !transform.op<"tensor.extract_slice">${UNPACK_COPY})
}

%elementwise = transform.structured.match attributes {mgpu.elementwise} in %root : (!transform.any_op) -> !transform.any_op
%generic = transform.structured.generalize %elementwise : (!transform.any_op) -> !transform.any_op
