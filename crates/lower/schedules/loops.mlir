// One thread runs whatever is left inside a launch.
%launches = transform.structured.match ops{["gpu.launch"]} in %root : (!transform.any_op) -> !transform.any_op
transform.foreach %launches : !transform.any_op {
^bb0(%launch: !transform.any_op):
  %ops = transform.structured.match interface{LinalgOp} in %launch : (!transform.any_op) -> !transform.any_op
  %loops = transform.structured.convert_to_loops %ops : (!transform.any_op) -> !transform.any_op
}
