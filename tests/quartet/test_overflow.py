import numpy as np
import pytest

import tercet


def test_rows_that_affect_each_other_overflow_as_one_job(owner, model_from):
    model = owner.deploy(
        model_from("""g (float[N, 1] x) => (float[N, 1] y) {
            mean = ReduceMean<axes = [0]>(x)
            y = Mul(x, mean)
        }"""),
        "coupled",
    )
    assert not model.info.rows_independent
    np.testing.assert_allclose(model.run(None, {"x": [[1], [3]]})[0], [[2], [6]], atol=0.01)
    feed = {"x": [[1], [1e5]]}
    with pytest.raises(tercet.RefusedError, match="overflow"):
        model.run(None, feed)
    (y,), failed = model.run_good_rows(None, feed)
    assert (y.tolist(), list(failed)) == ([[0], [0]], [-1])


@pytest.mark.parametrize("exact", [False, True])
def test_wild_values_are_an_overflow_and_never_a_failed_check(owner, model_from, exact):
    file = model_from("""g (float[N, 4] x) => (float[N, 4] y) {
        square = Mul(x, x)
        cube = Mul(square, x)
        bent = Tanh(cube)
        kept = Relu(cube)
        sum = Add(bent, kept)
        y = Softmax(sum)
    }""")
    model = owner.deploy(file, f"wild{exact}", exact_overflow=exact)
    rows = np.random.default_rng(0).choice([-1, 1], (40, 4)) * np.geomspace(1e3, 4e6, 40)[:, None]
    rows[::2] = 1
    (y,), failed = model.run_good_rows(None, {"x": rows})
    assert list(failed) == list(range(1, 40, 2))
    np.testing.assert_allclose(y[::2], 0.25, atol=0.01)
