"""Sessions and auto-clustered functions, against stock TensorFlow on the same graphs."""

import concurrent.futures
import os

import numpy as np
import pytest

import frit

tf = pytest.importorskip("tensorflow")
frit_tf = pytest.importorskip("frit.tensorflow")
report = pytest.importorskip("frit._tf.report")
tf1 = tf.compat.v1

X = np.float32(np.random.default_rng(0).normal(size=(4, 4)))


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture(params=["v1", "v2"])
def control_flow(request):
    if request.param == "v1":
        tf1.disable_control_flow_v2()
    yield
    tf1.enable_control_flow_v2()


def layer(x):
    return tf.tanh(x @ x + 1)


def compare(script, calls, declined=0, config=None):
    """The script gives the same on both kinds of session, with so many calls on Frit. None stands for some."""

    def run(kind):
        with kind(config=config) as session:
            session.run(tf1.global_variables_initializer())
            before = frit.stats().executions, report.totals().declined_calls
            results = tf.nest.flatten(script(session))
            return results, frit.stats().executions - before[0], report.totals().declined_calls - before[1]

    (ours, *counts), (theirs, none, _) = run(frit_tf.Session), run(tf1.Session)
    for a, e in zip(ours, theirs, strict=True):
        if np.asarray(e).dtype.kind == "f":
            np.testing.assert_allclose(a, e, rtol=2e-4, atol=2e-5)
        else:
            np.testing.assert_equal(a, e)
    assert none == 0
    assert counts == [counts[0] or 1 if calls is None else calls, declined]


def test_an_op_of_tensorflows_splits_a_cluster_without_a_cycle():
    x = tf1.placeholder(tf.float32, [4, 4])
    first = layer(x)
    middle = tf.strings.to_number(tf.strings.as_string(first, precision=3))
    last = layer(first + middle)
    compare(lambda session: session.run([last, tf.strings.as_string(tf.argmax(last))], {x: X}), 2)


def test_feeds_and_fetches_within_a_cluster_and_a_graph_that_grows(graph):
    x = tf1.placeholder(tf.float32, [4, 4])
    first = layer(x)
    second, third = tf.split(layer(first), 2)
    last = layer(tf.concat([third, second], 0))

    def script(session):
        found = [session.run([first, last], {x: X}), session.run(last, {first: X})]
        return [found, session.run(last, {x: X, second: X[:2]}), session.run(layer(last), {x: X})]

    compare(script, None)
    assert "frit" not in str(graph.as_graph_def()).lower()


@pytest.mark.parametrize("use_resource", [True, False])
def test_reads_and_writes_keep_their_order(use_resource):
    w = tf1.Variable(X, use_resource=use_resource)
    before = layer(w)
    with tf.control_dependencies([before]):
        first = w.assign_add(before)
    with tf.control_dependencies([first]):
        text = tf.strings.as_string(tf.cast(100 * w.read_value(), tf.int32))
    with tf.control_dependencies([text]):
        second = w.assign(layer(w.read_value() * 2))
    with tf.control_dependencies([second]):
        after = layer(w.read_value())
    compare(lambda session: [session.run([before, text, after]) for _ in range(2)], None)


def test_a_loss_beside_a_training_op_is_that_of_the_old_values():
    w, v = tf.Variable(X), tf.Variable(X.T)
    loss = tf.reduce_sum(layer(w) * v)
    step = tf1.train.GradientDescentOptimizer(0.5).minimize(loss)
    watched = tf.reduce_sum(w * v) + loss
    with frit_tf.Session() as session:
        session.run(tf1.global_variables_initializer())
        expected = session.run(watched)
        assert session.run([step, watched])[1] == pytest.approx(expected)
        assert session.run(watched) != pytest.approx(expected)


def test_a_fetched_value_stays_while_its_variable_is_updated_in_place():
    w = tf.Variable(np.ones((64, 64), np.float32))
    step = w.assign_add(w @ w / 64)
    compare(lambda session: [session.run(each) for each in (w, step, w, step.op, w)], 2)


def test_two_handles_of_one_variable():
    first, second = (tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[4, 4], shared_name="w") for _ in range(2))
    start = tf.raw_ops.AssignVariableOp(resource=first, value=X)
    read = tf.raw_ops.ReadVariableOp(resource=first, dtype=tf.float32)
    with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=first, value=layer(read))]):
        after = layer(tf.raw_ops.ReadVariableOp(resource=second, dtype=tf.float32))
    compare(lambda session: [session.run(start), session.run(after)], 1)


@pytest.mark.usefixtures("control_flow")
def test_branches_and_loops_with_their_gradients():
    x, flag, w = tf1.placeholder(tf.float32, [4, 4]), tf1.placeholder(tf.bool, []), tf.Variable(X)
    start = layer(x)
    chosen = tf.cond(flag, lambda: layer(start @ w), lambda: start @ start @ w)

    def body(i, a, b):
        return [i + 1, layer(a @ w), tf.cond(i > 0, lambda: a @ b, lambda: b)]

    _, _, last = tf.while_loop(lambda i, *_: i < 3, body, [0, chosen, tf.eye(4)], maximum_iterations=5)
    # Only a back edge leads from `start` to `last`.
    loss = tf.reduce_sum(last @ start)
    fetches = [loss, tf.gradients(loss, [w, x])]
    compare(lambda session: [session.run(fetches, {x: X, flag: each}) for each in (True, False)], None)


@pytest.mark.usefixtures("control_flow")
def test_a_branch_that_is_not_taken_has_no_effect():
    flag, w = tf1.placeholder(tf.bool, []), tf.Variable(X)
    result = layer(tf.cond(flag, lambda: tf.identity(w.assign_add(layer(w))), lambda: w @ w))
    compare(lambda session: [[session.run(result, {flag: each}), session.run(w)] for each in (False, True)], None)


FAULTS = {
    "gather": lambda x, i: tf.gather(x, i, axis=-1),
    "labels": lambda x, i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x)[None],
    "segments": lambda x, i: tf.math.unsorted_segment_sum(x, i, 4),
    "division": lambda x, i: x * tf.cast(7 // (9 - i), tf.float32),
    "assert": lambda x, i: tf.tuple([x], control_inputs=[tf.raw_ops.Assert(condition=i[3] < 4, data=[i])])[0],
}


@pytest.mark.parametrize("name", FAULTS)
def test_tensorflows_own_checks_raise_and_nothing_is_updated(name):
    w, indices = tf.Variable(X), tf1.placeholder(tf.int32, [4])
    step = w.assign_add(layer(w) * FAULTS[name](layer(w), indices))

    def script(session):
        with pytest.raises(tf.errors.InvalidArgumentError) as raised:
            session.run(step, {indices: [0, 1, 2, 9]})
        assert "__frit" not in raised.value.message
        return session.run(w), session.run(step, {indices: [3, 1, 2, 0]})

    compare(script, 1, declined=1)


def test_errors_are_tensorflows_own():
    x, w = tf1.placeholder(tf.float32, name="x"), tf.Variable(X)
    step = w.assign_add(layer(x @ w))
    with frit_tf.Session() as session:
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(step, {x: X})
        session.run(w.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="placeholder tensor 'x'"):
            session.run(step)
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"size-incompatible|mismatch"):
            session.run(step, {x: X[:, :3]})
        np.testing.assert_allclose(session.run(step, {x: X}), X + np.tanh(X @ X @ X @ X + 1), atol=1e-4)
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(w)


def test_shapes_that_depend_on_data_or_are_fed():
    x, rows = tf1.placeholder(tf.float32, [4, 4]), tf1.placeholder(tf.int32, [])
    y = layer(x)
    fetches = tf.reduce_mean(tf.boolean_mask(y, y > 0)), tf.reshape(y, [rows, -1]) * 2
    compare(lambda session: [session.run(fetches, {x: X * k, rows: k}) for k in (1, 2, 4, 2)], 4)


def test_shapes_that_keep_changing_are_compiled_only_if_they_recur():
    x = tf1.placeholder(tf.float32, [None, 4])
    y = x @ X
    sizes = [*range(1, 11), *[10] * 24]
    compare(lambda session: [session.run(y, {x: np.ones((size, 4))}) for size in sizes], 8 + 5, declined=1 + 20)


def test_an_op_that_cannot_be_compiled_leaves_the_rest_of_its_cluster_on_frit():
    x = tf1.placeholder(tf.float32, [4, 4])
    grown = tf.while_loop(
        lambda y: tf.shape(y)[0] < 16, lambda y: [tf.concat([y, y], 0)], [layer(x)], [tf.TensorShape([None, 4])]
    )
    compare(lambda session: [session.run(grown, {x: X}) for _ in range(2)], None, declined=1)


def test_random_numbers_are_fresh_and_a_seed_repeats_them():
    tf1.set_random_seed(3)
    x = tf1.placeholder(tf.float32, [None, 4])
    noises = [x @ X + tf.random.normal(tf.shape(x)) for _ in range(2)]
    twins = [x @ X + tf.random.uniform(tf.shape(x), seed=5) for _ in range(2)]
    w = tf.Variable(tf.random.truncated_normal([64, 64]) * 2 + 1)
    fetches, feed = [tf.stack(noises), tf.stack(twins)], {x: np.zeros((500, 4))}
    runs = []
    for _ in range(2):
        with frit_tf.Session() as session:
            runs.append([session.run(fetches, feed) for _ in range(2)])
    np.testing.assert_equal(*runs)
    (noise, twin), (later, _) = runs[0]
    assert np.abs(np.corrcoef(np.concatenate([noise, later]).reshape(4, -1)) - np.eye(4)).max() < 0.1
    assert noise.std() == pytest.approx(1, abs=0.05)
    np.testing.assert_equal(*twin)
    compare(lambda session: session.run(w), 0)


def test_stateless_random_numbers_are_tensorflows():
    seed = tf1.placeholder(tf.int32, [2])
    drawn = [
        tf.random.stateless_uniform([5, 4], seed, dtype=each) for each in ("float32", "bfloat16", "half", "double")
    ]
    drawn += [tf.random.stateless_uniform([5, 4], seed, 0, 9, tf.int32), tf.random.stateless_normal([5, 4], seed)]
    y = tf.concat([tf.cast(each, tf.float32) for each in drawn], 0) @ X
    compare(lambda session: session.run(y, {seed: [1, 2]}), 1)


@pytest.mark.parametrize("is_training", [True, False])
def test_batch_norm_and_relu_with_their_gradients(is_training):
    x, scale = tf1.placeholder(tf.float32, [None, 2, 1, 4]), tf.Variable(X[0])
    y, *statistics = tf1.nn.fused_batch_norm(
        x, scale, X[1], X[2], X[3] ** 2, 0.1, is_training=is_training, exponential_avg_factor=0.3
    )
    fetches = y, statistics, tf.gradients(tf.nn.relu(y) * X.reshape(2, 2, 1, 4), [x, scale])
    compare(lambda session: session.run(fetches, {x: X.T.reshape(2, 2, 1, 4) + 3}), 1)


def test_threads_lose_no_update():
    total, x = tf.Variable(np.zeros((4, 4), np.float32)), tf1.placeholder(tf.float32, [None, 4])
    step = total.assign_add(tf.matmul(x, x, transpose_a=True)).op

    def script(session):
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda k: session.run(step, {x: np.ones((1 + k % 3, 4))}), range(120)))
        return session.run(total)

    compare(script, 120)


def test_what_fills_a_queue_does_not_wait_for_what_empties_it():
    x, queue = tf1.placeholder(tf.float32, [4, 4]), tf.queue.FIFOQueue(1, tf.float32, [[4, 4]])
    first = layer(x)
    fetches = [queue.enqueue(first), layer(first + queue.dequeue())]
    config = tf1.ConfigProto(operation_timeout_in_ms=60_000, inter_op_parallelism_threads=1)
    compare(lambda session: session.run(fetches, {x: X}), 2, config=config)


def test_partial_runs_and_callables():
    x, y = tf1.placeholder(tf.float32, [4, 4]), tf1.placeholder(tf.float32, [4, 4])
    first = layer(x)
    second, constant = first @ y, layer(tf.Variable(X))

    def script(session):
        options = tf.compat.v1.ConfigProto.DESCRIPTOR.file.message_types_by_name["CallableOptions"]._concrete_class
        call = session._make_callable_from_options(options(feed=[x.name], fetch=[first.name]))
        found = [call(X), session.make_callable(constant)()]
        handle = session.partial_run_setup([first, second], [x, y])
        return [found, session.partial_run(handle, first, {x: X}), session.partial_run(handle, second, {y: X})]

    compare(script, 2)


def test_variables_on_two_devices():
    weights = []
    for device in "/cpu:0", "/cpu:1":
        with tf.device(device):
            weights.append(tf.Variable(X))
    loss = tf.reduce_sum(layer(weights[0] @ weights[1]))
    step = tf1.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
    config = tf1.ConfigProto(device_count={"CPU": 2})
    compare(lambda session: [[session.run(step), session.run(weights)] for _ in range(2)], 2, config=config)


def test_a_gpu_that_is_absent():
    with tf.device("/gpu:0"):
        w = tf.Variable(X)
        step = w.assign_add(layer(w))
    compare(lambda session: session.run(step), 1, config=tf1.ConfigProto(allow_soft_placement=True))


def random_graph(random, x, flag):
    """Reads and writes are chained, so that there is one right answer. Returns its tensors."""
    variables = [tf.Variable(X * k) for k in (0.5, -0.3)]
    last = [[], []]

    def access(values):
        k, kind, value = random.integers(2), random.integers(3), values[random.integers(len(values))]
        if kind:
            with tf.control_dependencies(last[k]):
                last[k] = [(variables[k].assign_add if kind == 1 else variables[k].assign)(value, read_value=False)]
        with tf.control_dependencies(last[k]):
            last[k] = [variables[k].read_value()]
        return last[k][0]

    def grow(values, count, depth):
        values = [*values]
        for _ in range(count):
            a, b = (values[i] for i in random.integers(len(values), size=2))
            kind = random.integers(6 if depth == 2 else 8)
            if kind < 3:
                values.append([layer(a), tf.tanh(a @ b), tf.reshape(a * 0.5 - b, tf.shape(b))][kind])
            elif kind == 3:
                values.append(tf.gather_nd(a, [[3], [2], [1], [0]]))
            elif kind < 6:
                values.append(tf.sin(a) if depth else access(values))
            elif kind == 6:
                values.append(tf.cond(flag, *[lambda: grow(values, 3, depth + 1)[-1]] * 2))
            else:
                step = lambda i, a, b: [i + 1, grow([*values, a, b], 3, depth + 1)[-1], a]  # noqa: E731
                values.append(tf.while_loop(lambda i, *_: i < 2, step, [0, a, b])[2])
        return values

    return grow([x], 16, 0)[1:], variables, [tf.group(*each) for each in last]


@pytest.mark.usefixtures("control_flow")
@pytest.mark.parametrize("seed", range(int(os.environ.get("FRIT_RANDOM_COUNT", "3"))))
def test_random_graphs(seed):
    random, x, flag = np.random.default_rng(seed), tf1.placeholder(tf.float32, [4, 4]), tf1.placeholder(tf.bool, [])
    values, variables, effects = random_graph(random, x, flag)
    fetches = [values[i] for i in random.integers(len(values), size=4)], layer(values[-1]), effects

    def script(session):
        return [[session.run(fetches, {x: X, flag: each}), session.run(variables)] for each in (True, False)]

    compare(script, None)


def test_the_log_names_each_cluster_and_each_op_that_is_left(monkeypatch, capfd):
    monkeypatch.setenv("FRIT_LOG", "info")
    x = tf1.placeholder(tf.float32, [4, 4])
    frit_tf.Session().run(tf.strings.as_string(layer(x), name="spelled"), {x: X})
    assert capfd.readouterr().err.splitlines()[-2:] == [
        "frit: cluster run_0_cluster_0 has 3 ops: 1 MatMul, 1 AddV2, 1 Tanh",
        "frit: left to TensorFlow in run_0: spelled (AsString): it works on string tensors",
    ]
