"""What `frit.tensorflow.enable()` does to TensorFlow's own functions and to Keras."""

import concurrent.futures
import gc
import os

import numpy as np
import pytest

import frit

tf = pytest.importorskip("tensorflow")
frit_tf = pytest.importorskip("frit.tensorflow")
switch = pytest.importorskip("frit._tf.switch")
report = pytest.importorskip("frit._tf.report")

X = np.float32(np.random.default_rng(0).normal(size=(4, 4)))


@pytest.fixture(autouse=True)
def _enable(monkeypatch):
    monkeypatch.setattr(switch, "is_on", False)
    frit_tf.enable()


def counted(action):
    """Its result, and how many calls it made on Frit."""
    before = frit.stats().executions
    return action(), frit.stats().executions - before


def compare(script, calls):
    """The script gives what it gives without Frit, with so many calls on it. None stands for some."""
    ours, count = counted(script)
    switch.is_on = False
    theirs, none = counted(script)
    for a, e in zip(tf.nest.flatten(ours), tf.nest.flatten(theirs), strict=True):
        np.testing.assert_allclose(a, e, rtol=1e-3, atol=1e-5)
    assert (count, none) == (count or 1 if calls is None else calls, 0)


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(X)

    @tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None, 4])])
    def step(self, x):
        self.w.assign_add(0.1 * tf.matmul(x, tf.tanh(x @ self.w), transpose_a=True))
        return x @ self.w


def test_a_compiled_function_through_its_whole_interface():
    def script():
        model = Model()
        concrete = model.step.get_concrete_function()
        assert "stablehlo.dot" in model.step.experimental_get_compiler_ir(X)("stablehlo")
        return model.step(X), concrete(x=tf.constant(X[:2])), model.w.numpy()

    compare(script, 2)


def test_a_compiled_function_within_a_plain_one_shares_one_program():
    def script():
        model = Model()

        @tf.function
        def outer(x):
            for _ in tf.range(2):
                x = model.step(x) if x[0, 0] > -1e9 else x
            return model.step(x + tf.strings.to_number("1"))

        return outer(X), model.step(X)

    compiles = frit.stats().compiles
    compare(script, 4)
    assert frit.stats().compiles == compiles + 1


def test_a_compiled_function_in_a_session():
    def script():
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            model = Model()
            session.run(model.w.initializer)
            return session.run(model.step(X))

    compare(script, 1)


def test_a_plain_function_is_split_only_after_set_jit():
    def script():
        plain = tf.function(lambda x: tf.tanh(x @ x))
        before = plain(X)
        tf.config.optimizer.set_jit("autoclustering")
        try:
            return before, plain(X)
        finally:
            tf.config.optimizer.set_jit(False)

    compare(script, 1)


def test_a_jit_scope():
    def body(x):
        with tf.xla.experimental.jit_scope():
            return x + x

    compare(lambda: tf.function(body)(X), 1)


def test_what_is_saved_has_no_trace_of_frit_and_runs_on_it_once_loaded(tmp_path):
    def script():
        model = Model()
        model.step(X)
        tf.saved_model.save(model, tmp_path, signatures=model.step)
        assert b"frit" not in (tmp_path / "saved_model.pb").read_bytes().lower()
        loaded = tf.saved_model.load(tmp_path)
        return loaded.step(X), loaded.signatures["serving_default"](x=X), loaded.w.numpy()

    compare(script, 3)


def address_of(variable):
    return np.asarray(memoryview(variable.value())).ctypes.data


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_variable_is_updated_in_place(is_sparse):
    table = tf.Variable(np.ones((300, 8), np.float32))

    @tf.function(jit_compile=True)
    def step(rows):
        if is_sparse:
            table.scatter_add(tf.IndexedSlices(tf.gather(table, rows), rows))
        else:
            table.assign_add(table)

    def address():
        tf.raw_ops.DisableCopyOnRead(resource=table.handle)
        return address_of(table)

    held = table.read_value()
    step(tf.constant([7]))
    before = address()
    assert counted(lambda: step(tf.constant([7])))[1] == 1
    assert (address(), float(table[7, 0]), float(held[7, 0])) == (before, 4, 1)


def test_one_variable_under_two_names_gets_tensorflows_error():
    w = tf.Variable(X)
    both = tf.function(lambda u, v: [u.assign_add(X), v.assign_add(X)], jit_compile=True)
    with pytest.raises(tf.errors.OpError, match="Duplicate variable"):
        both.get_concrete_function(w, tf.Variable(X))._call_flat([w.handle, w.handle], [])
    np.testing.assert_equal(w.numpy(), X)


def test_what_frit_cannot_run_goes_to_xla_and_is_reported(monkeypatch, capfd):
    monkeypatch.setenv("FRIT_LOG", "warning")

    def positives(x):
        return tf.boolean_mask(x, x > 0)

    compare(lambda: tf.function(positives, jit_compile=True)(X), 0)
    assert "frit: warning: TensorFlow runs positives, because Frit cannot run it" in capfd.readouterr().err


def test_a_compiled_function_in_a_pipeline_is_reported(monkeypatch, capfd):
    monkeypatch.setenv("FRIT_LOG", "warning")
    compare(lambda: [*tf.data.Dataset.from_tensors(X).map(tf.function(tf.tanh, jit_compile=True))], 0)
    assert "TensorFlow runs tanh, because tf.data calls it" in capfd.readouterr().err


def test_errors_are_tensorflows_own():
    with pytest.raises(tf.errors.InvalidArgumentError, match="AsString"):
        tf.function(lambda x: tf.strings.length(tf.strings.as_string(x)), jit_compile=True)(X)
    product = tf.function(lambda x, y: x @ y, [tf.TensorSpec([None, None])] * 2, jit_compile=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Matrix size-incompatible"):
        product(X, X[:3])


def test_set_seed_repeats_a_run():
    @tf.function(jit_compile=True)
    def draw():
        return tf.map_fn(lambda _: tf.random.uniform([8]), tf.zeros(2))

    def run(seed):
        tf.random.set_seed(seed)
        return np.concatenate([draw(), *tf.function(lambda: [draw(), draw()])()])

    try:
        first, again = run(1), run(1)
    finally:
        tf.random.set_seed(None)
    np.testing.assert_equal(first, again)
    assert len(np.unique(first)) == first.size


def test_threads_lose_no_update():
    def script():
        total = tf.Variable(0.0)
        add = tf.function(lambda x: total.assign_add(tf.reduce_sum(x)), [tf.TensorSpec([None])], jit_compile=True)
        add(np.ones(1, np.float32))
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda k: add(np.ones(1 + k % 3, np.float32)), range(150)))
        return total.numpy()

    compare(script, 151)


def test_a_function_takes_its_copies_with_it():
    from tensorflow.python.eager import context

    def copies():
        gc.collect()
        return {name for name in context.context().list_function_names() if "frit" in name}

    before, outer = copies(), tf.function(lambda: tf.function(tf.tanh, jit_compile=True)(X), autograph=False)
    outer()
    assert copies() - before
    del outer
    assert not copies() - before


def test_a_session_whose_server_is_in_this_process():
    server = tf.distribute.Server.create_local_server()

    def script():
        with tf.Graph().as_default(), tf.compat.v1.Session(server.target) as session:
            w = tf.Variable(X)
            session.run(w.initializer)
            return session.run(w.assign_add(w @ w))

    compare(script, 1)


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_keras_runs_on_frit_with_its_defaults(package):
    os.environ["KERAS_BACKEND"] = "tensorflow"
    keras = pytest.importorskip(package)
    words, labels = np.random.default_rng(0).integers(0, 9, (8, 5)), np.arange(8) % 2

    def script():
        keras.utils.set_random_seed(0)
        layers = keras.layers
        model = keras.Sequential([layers.Embedding(9, 4), layers.SimpleRNN(4), layers.Dense(2)])
        model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        losses, fitting = counted(lambda: model.fit(words, labels, 4, verbose=0, shuffle=False).history["loss"])
        loss, evaluating = counted(lambda: model.evaluate(words, labels, verbose=0))
        logits, predicting = counted(lambda: model.predict(words, verbose=0))
        assert all((fitting, evaluating, predicting)) == switch.is_on
        return losses, loss, logits

    try:
        compare(script, None)
    finally:
        tf.random.set_seed(None)
