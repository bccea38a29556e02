"""frit.tensorflow, against what TensorFlow itself computes."""

import copy
import subprocess
import sys

import numpy as np
import pytest

tf = pytest.importorskip("tensorflow")
frit_tf = pytest.importorskip("frit.tensorflow")
tf1 = tf.compat.v1


def assert_same(actual, expected):
    tf.nest.assert_same_structure(actual, expected)
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        if e is None:
            assert a is None
        else:
            assert (a.dtype, a.shape) == (e.dtype, e.shape)
            np.testing.assert_allclose(np.asarray(a, complex), np.asarray(e, complex), rtol=1e-5, atol=1e-6)


def test_nested_arguments_python_values_and_new_shapes():
    table = tf.range(1000.0)

    def body(pair, *, scale, unused):
        y = pair["b"] * scale if scale > 1 else pair["b"]
        return {"y": y + pair["a"][0] + table[7], "none": None}, (tf.constant(3), y > 1)

    compiled = frit_tf.function(body)
    for size, scale in [(2, 2), (2, 1), (5, 2), (0, 2)]:
        arguments = {"b": tf.range(float(size)), "a": [tf.constant(4.0)]}
        assert_same(compiled(arguments, scale=scale, unused=np.ones(3)), body(arguments, scale=scale, unused=None))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "float64", "complex64"])
def test_element_types(dtype):
    x = tf.cast([0, 1, 1], dtype)
    assert_same(frit_tf.function(lambda x: x[::-1])(x), x[::-1])


def test_variables_are_read_and_updated_and_earlier_values_stay():
    class Counter(tf.Module):
        def __init__(self):
            self.total, self.step = tf.Variable([1.0, 2.0]), tf.Variable(1.0)

        @frit_tf.function(input_signature=[tf.TensorSpec([None])])
        def add(self, x):
            self.total.assign_add(x * self.step)

    first, second = Counter(), Counter()
    first.add([1, 1])
    earlier = first.total.read_value()
    first.step.assign(10)
    first.add([1, 2])
    second.add([5, 5])
    assert [each.numpy().tolist() for each in (earlier, first.total, second.total)] == [[2, 3], [12, 23], [6, 7]]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_the_method_of_a_copy_uses_the_copy(duplicate):
    class Scale:
        def __init__(self):
            self.factor = tf.Variable(2.0)

        @frit_tf.function
        def apply(self, x):
            return x * self.factor

    original, one = Scale(), tf.ones(())
    original.apply(one)
    other = duplicate(original)
    other.factor = tf.Variable(7.0)
    assert [float(each.apply(one)) for each in (other, original)] == [7, 2]


def test_a_variable_may_change_its_shape():
    values = tf.Variable([1.0], shape=[None])
    total = frit_tf.function(lambda: tf.reduce_sum(values))
    for each in [1, 2], [1, 2, 3], [4, 5]:
        values.assign(each)
        assert total() == sum(each)


def test_what_tensorflow_compiles_in_is_compiled_again_when_it_changes():
    rows = tf.Variable(2)

    def body(offset, count, shift):
        return tf.reshape(tf.range(count), [rows, -1]) + offset * shift

    compiled = frit_tf.function(body)
    for values in [(1, 6, 2, 2), (3, 6, 5, 2), (3, 12, 5, 2), (3, 12, 5, 3)]:
        rows.assign(values[3])
        assert_same(compiled(*map(tf.constant, values[:3])), body(*map(tf.constant, values[:3])))


def test_control_flow_and_nested_functions():
    halve = frit_tf.function(lambda x: x / 2)

    def body(x):
        while tf.reduce_sum(x) > 1:
            x = halve(x) if x[0] > 2 else x - 0.25
        return x

    assert_same(frit_tf.function(body)(tf.constant([9.0, 3.0])), body(tf.constant([9.0, 3.0])))


def test_control_flow_is_converted_within_a_lambda(tmp_path):
    """It needs a new process, because AutoGraph remembers the code that it has converted."""
    (tmp_path / "script.py").write_text("""
import frit.tensorflow, tensorflow as tf
def magnitude(x):
    return x if x > 0 else -x
print(int(frit.tensorflow.function(lambda x: magnitude(x))(tf.constant(-3))))
""")
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True, timeout=120) == "3\n"


def test_a_tape_outside_the_function():
    w, x = tf.Variable([[1.0, 2.0], [0.5, -1.0]]), tf.constant([[0.1, 0.2]])

    def gradients(forward):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(forward(x)[0] ** 2)
        return tape.gradient(loss, [w, x])

    def body(x):
        return tf.tanh(x @ w), tf.argmax(x, 1), x * 2

    assert_same(gradients(frit_tf.function(body)), gradients(body))


def test_a_tape_sees_the_random_numbers_of_the_call():
    x = tf.ones(100)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = frit_tf.function(lambda x: tf.nn.dropout(x, 0.5))(x)
    assert 0 < np.count_nonzero(y) < 100
    assert_same(tape.gradient(y, x), y)


def test_a_tape_uses_the_values_that_variables_had_in_the_call():
    w, n, x = tf.Variable(2.0), tf.Variable(1), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = frit_tf.function(lambda x: x * w * w * tf.cast(n, tf.float32))(x)
    w.assign_add(8)
    n.assign(5)
    assert [float(each) for each in (*tape.gradient(y, [x, w]), w, n)] == [4, 12, 10, 5]


def test_what_cannot_run_is_an_error_that_names_it():
    with pytest.raises(frit_tf.ExportError, match="AsString"):
        frit_tf.function(lambda x: tf.strings.to_number(tf.strings.as_string(x)))(tf.ones(2))
    with pytest.raises(frit_tf.FritError, match=r"Where|dynamic"):
        frit_tf.function(lambda x: tf.boolean_mask(x, x > 0))(tf.ones(2))


def test_a_saved_model(tmp_path):
    module = tf.Module()
    module.w = tf.Variable([[1.0], [2.0]])
    module.serve = tf.function(lambda x: {"y": tf.sigmoid(x @ module.w)}, input_signature=[tf.TensorSpec([None, 2])])
    tf.saved_model.save(module, tmp_path, signatures=module.serve)
    loaded, x = tf.saved_model.load(tmp_path), tf.ones((3, 2))
    assert_same(frit_tf.function(loaded.serve)(x), module.serve(x))
    assert_same(frit_tf.function(loaded.signatures["serving_default"])(x=x), module.serve(x))


def test_a_session_trains_as_tensorflows_own():
    with tf.Graph().as_default() as graph:
        x, w = tf1.placeholder(tf.float32, [None, 2], "x"), tf.Variable([[1.0], [2.0]])
        hidden = x @ w
        loss = tf.reduce_mean(tf.cond(x[0, 0] > 1, lambda: hidden**2, lambda: hidden))
        update, start = tf1.train.AdamOptimizer(0.1).minimize(loss), tf1.global_variables_initializer()
        mask = tf.nn.dropout(tf.ones(200), 0.5)

    def train(session):
        session.run(start)
        losses = [session.run({"loss": loss, "op": update}, {"x:0": [[k, 1]] * k})["loss"] for k in (1, 2, 2)]
        return [*losses, *session.run(w).ravel(), *session.run([loss, x], {hidden: [[3]], x: [[2, 0]]})[:1]]

    ours = frit_tf.Session(graph=graph)
    with pytest.raises(tf.errors.FailedPreconditionError):
        ours.run(w)
    np.testing.assert_allclose(train(ours), train(tf1.Session(graph=graph)), rtol=1e-5)
    assert (ours.run(mask) != ours.run(mask)).any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="placeholder tensor 'x'"):
        ours.run(loss)


def test_a_session_assigns_a_variable_that_has_no_value_but_does_not_read_it():
    with tf.Graph().as_default(), frit_tf.Session() as session:
        first = tf.Variable(3.0)
        second = tf.Variable(first * 2)
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(first.assign(first + 1))
        assert session.run(second.assign(5)) == 5
        session.run(tf1.global_variables_initializer())
        assert session.run([first, second]) == [3, 6]


MATH = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "expm1",
    "lgamma",
    "rint",
    "sinh",
    "softplus",
    "tan",
]
OPS = {name: getattr(tf.math, name) for name in MATH} | {
    "top_k": lambda x: tuple(tf.math.top_k(x, 2)),
    "sort": lambda x: (tf.sort(x), tf.argsort(x, 0)),
    "cumsum": lambda x: tf.cumsum(x, 1, reverse=True),
    "segment sum": lambda x: tf.math.unsorted_segment_sum(x, [0, 1, 0, 1], 2),
    "gather": lambda x: tf.gather(x, tf.argmax(x), axis=1),
    "fft": tf.signal.rfft,
    "cholesky": lambda x: tf.linalg.cholesky(x @ tf.transpose(x) + tf.eye(4)),
    "resize": lambda x: tf.image.resize(x[None, ..., None], (7, 6)),
    "batch norm": lambda x: tf1.nn.fused_batch_norm(tf.reshape(x, (2, 2, 2, 2)), x[0, :2], x[1, :2])[0],
    "average pool": lambda x: tf.nn.avg_pool2d(x[None, ..., None], 3, 1, "SAME"),
    "scan": lambda x: tf.scan(lambda total, row: tf.tanh(total + row), x),
    "stateless random": lambda x: x + tf.random.stateless_uniform([4, 4], [1, 2], alg="philox"),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_gives_xlas_result(name):
    x = tf.constant(np.random.default_rng(0).uniform(0.1, 0.9, (4, 4)) + (name == "acosh"), tf.float32)
    assert_same(frit_tf.function(OPS[name])(x), tf.function(OPS[name], jit_compile=True)(x))
