"""Single operations as linalg programs, each with NumPy's result for it."""

import numpy as np

MAPS = """
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
"""


class Function:
    """Builds `@forward`. If `dynamic`, every size is `?` in the types."""

    def __init__(self, inputs, dynamic):
        self.inputs, self.dynamic, self.lines, self.shapes = inputs, dynamic, [], {}
        self.arguments = [self.new(array.shape) for array in inputs]

    def new(self, shape):
        name = f"%v{len(self.shapes)}"
        self.shapes[name] = shape
        return name

    def type(self, value):
        sizes = "".join("?x" if self.dynamic else f"{size}x" for size in self.shapes[value])
        return f"tensor<{sizes}f32>"

    def typed(self, values):
        return f"{', '.join(values)} : {', '.join(map(self.type, values))}"

    def empty(self, *axes):
        """Each of `axes` is a value and one of its dimensions."""
        result, sizes = self.new([self.shapes[value][axis] for value, axis in axes]), []
        for value, axis in axes if self.dynamic else []:
            sizes.append(f"{result}_{len(sizes)}")
            self.lines.append(f"{sizes[-1]} = tensor.dim {value}, %c{axis} : {self.type(value)}")
        self.lines.append(f"{result} = tensor.empty({', '.join(sizes)}) : {self.type(result)}")
        return result

    def like(self, value):
        return self.empty(*[(value, axis) for axis in range(len(self.shapes[value]))])

    def op(self, name, inputs, output, rest=""):
        result = self.new(self.shapes[output])
        operands = f"ins({self.typed(inputs)}) outs({self.typed([output])})"
        self.lines.append(f"{result} = linalg.{name} {operands} {rest} -> {self.type(result)}")
        return result

    def zeros(self, *axes):
        empty = self.empty(*axes)
        result = self.new(self.shapes[empty])
        fill = f"linalg.fill ins(%zero : f32) outs({self.typed([empty])})"
        self.lines.append(f"{result} = {fill} -> {self.type(result)}")
        return result

    def generic(self, inputs, output, inner, body):
        """Over rows and columns. `body` has %a, %b and so on, and %out, and defines %result."""
        maps = ["#all" if len(self.shapes[it]) == 2 else "#row" for it in [*inputs, output]]
        loops = f'iterator_types = ["parallel", "{inner}"]'
        arguments = "".join(f"%{name}: f32, " for name in "abc"[: len(inputs)])
        region = f"{{ ^bb0({arguments}%out: f32): {body}\n linalg.yield %result : f32 }}"
        head = f"generic {{indexing_maps = [{', '.join(maps)}], {loops}}}"
        return self.op(head, inputs, output, region)

    def text(self, result):
        arguments = ", ".join(f"{it}: {self.type(it)}" for it in self.arguments)
        constants = [f"%c{axis} = arith.constant {axis} : index" for axis in range(4)]
        body = "\n".join(["%zero = arith.constant 0.0 : f32", *constants, *self.lines])
        end = f"return {self.typed([result])}"
        return f"{MAPS}func.func @forward({arguments}) -> {self.type(result)} {{\n{body}\n{end}\n}}"


def softmax_of(x):
    exponentials = np.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def matmul(f):
    a, b = f.arguments
    return f.op("matmul", [a, b], f.zeros((a, 0), (b, 1))), f.inputs[0] @ f.inputs[1]


def convolution(f):
    """The third argument is the sum to start from, which also gives the result's shape."""
    image, weights, start = f.inputs
    windows = np.lib.stride_tricks.sliding_window_view(image, weights.shape[2:], (2, 3))
    expected = start + np.einsum("nchwyx,fcyx->nfhw", windows, weights, optimize=True)
    return f.op("conv_2d_nchw_fchw", f.arguments[:2], f.arguments[2]), expected


def softmax(f):
    (x,) = f.arguments
    return f.op("softmax dimension(1)", [x], f.like(x)), softmax_of(f.inputs[0])


def layer_norm(f):
    (x,), (array,) = f.arguments, f.inputs
    f.lines.append(f"%count = arith.constant {array.shape[1]}.0 : f32")
    f.lines.append("%epsilon = arith.constant 1.0e-5 : f32")
    centred = "%mean = arith.divf %b, %count : f32\n %d = arith.subf %a, %mean : f32\n"
    total = f.generic([x], f.zeros((x, 0)), "reduction", "%result = arith.addf %a, %out : f32")
    body = centred + "%s = arith.mulf %d, %d : f32\n %result = arith.addf %s, %out : f32"
    squares = f.generic([x, total], f.zeros((x, 0)), "reduction", body)
    body = centred + (
        "%v = arith.divf %c, %count : f32\n %e = arith.addf %v, %epsilon : f32\n"
        "%r = math.rsqrt %e : f32\n %result = arith.mulf %d, %r : f32"
    )
    expected = (array - array.mean(1, keepdims=True)) / np.sqrt(array.var(1, keepdims=True) + 1e-5)
    return f.generic([x, total, squares], f.like(x), "parallel", body), expected


def attention(f):
    """The keys are given transposed."""
    q, k, v = f.arguments
    scores = f.op("batch_matmul", [q, k], f.zeros((q, 0), (q, 1), (k, 2)))
    weights = f.op("softmax dimension(2)", [scores], f.like(scores))
    result = f.op("batch_matmul", [weights, v], f.zeros((q, 0), (q, 1), (v, 2)))
    return result, softmax_of(f.inputs[0] @ f.inputs[1]) @ f.inputs[2]


# Each operation with the shapes of its arguments: round ones, and ragged ones of about that size.
OPERATIONS = {
    matmul: ([(512, 512), (512, 512)], [(509, 515), (515, 511)]),
    convolution: (
        [(1, 64, 58, 58), (64, 64, 3, 3), (1, 64, 56, 56)],
        [(1, 65, 59, 57), (63, 65, 3, 3), (1, 63, 57, 55)],
    ),
    softmax: ([(1024, 1024)], [(1021, 1027)]),
    layer_norm: ([(1024, 768)], [(1021, 771)]),
    attention: (
        [(8, 256, 64), (8, 64, 256), (8, 256, 64)],
        [(8, 257, 63), (8, 63, 259), (8, 259, 63)],
    ),
}


def program(operation, variant):
    """The text, the inputs and the result, for `round`, `ragged` or `dynamic`."""
    random = np.random.default_rng(1)
    shapes = OPERATIONS[operation][variant == "ragged"]
    inputs = [random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
    function = Function(inputs, variant == "dynamic")
    result, expected = operation(function)
    return function.text(result), inputs, expected.astype(np.float32)
