"""ResNet-18 and MiniLM-L6: downloaded by name, and imported to linalg with IREE's tools."""

import subprocess

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

OPSET = 17
TOKENS = 128


def resnet_18():
    """The published weights in an ONNX graph, with each batch norm folded into its convolution."""
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    nodes, constants = [], []

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"v{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(array):
        constants.append(numpy_helper.from_array(array.astype(np.float32), f"w{len(constants)}"))
        return constants[-1].name

    def convolve(x, name, norm, stride):
        kernel = weights[f"{name}.weight"]
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        operands = constant(kernel * scale[:, None, None, None]), constant(bias)
        return node("Conv", x, *operands, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)

    x = node("Relu", convolve("image", "conv1", "bn1", 2))
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in [f"layer{layer}.{block}" for layer in range(1, 5) for block in range(2)]:
        shrinks = f"{block}.downsample.0.weight" in weights
        y = node("Relu", convolve(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = convolve(y, f"{block}.conv2", f"{block}.bn2", 1)
        if shrinks:
            x = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = node("Relu", node("Add", y, x))
    x = node("Flatten", node("GlobalAveragePool", x))
    x = node("Gemm", x, constant(weights["fc.weight"]), constant(weights["fc.bias"]), transB=1)

    image = np.random.default_rng(1).standard_normal((1, 3, 224, 224)).astype(np.float32)
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in [("image", image.shape), (x, [1, 1000])]
    ]
    graph = helper.make_graph(nodes, "forward", *ends, constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8), [image]


def minilm_l6():
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model.graph.name = "forward"
    for value in [*model.graph.input, *model.graph.output]:
        for dimension, size in zip(value.type.tensor_type.shape.dim, [1, TOKENS], strict=False):
            dimension.dim_value = size
    ids = np.random.default_rng(1).integers(0, 30000, (1, TOKENS))
    inputs = [ids, np.ones_like(ids), np.zeros_like(ids)]
    return onnx.version_converter.convert_version(model, OPSET), inputs


def to_linalg(onnx_path, mlir_path):
    torch_path = mlir_path.with_suffix(".torch.mlir")
    subprocess.run(["iree-import-onnx", onnx_path, "-o", torch_path], check=True)
    pipelines = [
        "--torch-onnx-to-torch-backend-pipeline",
        "--torch-backend-to-linalg-on-tensors-backend-pipeline",
    ]
    subprocess.run(["iree-opt", *pipelines, torch_path, "-o", mlir_path], check=True)
    torch_path.unlink()
