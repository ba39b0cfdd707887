"""The small models that are cheated on, with their inputs and right answers."""

import numpy as np

X = np.array([[1.5, -2.0], [0.25, 3.0]], np.float32)
OTHER_X = np.array([[-7.0, 0.5], [4.0, -0.125]], np.float32)
OVERFLOWING_X = np.array([[20000.0, 1.0], [1.0, 1.0]], np.float32)


def network(factor: float = 2.0) -> str:
    """It has a product, a comparison, weights and an overflow flag."""
    return f"""network (float[N, 2] x) => (float[N, 2] y)
        <float[2, 2] w = {{{factor:.1f}, 0.0, 0.0, {factor:.1f}}}> {{
        h = MatMul(x, w)
        p = Mul(h, x)
        s = Sub(p, x)
        y = Relu(s)
    }}"""


def answer(x, factor: float = 2.0) -> list[np.ndarray]:
    return [np.maximum(factor * x * x - x, 0)]


Y = answer(X)
