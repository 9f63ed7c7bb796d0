import subprocess
import sys
import threading
import tracemalloc
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flowscope as fs
from flowscope import executor as tf
from flowscope.executor.ops import matrices
from flowscope.executor.running.fusion import Fused
from flowscope.graph import Op, Source
from support.values import assert_same


@pytest.fixture(params=[True, False], ids=["optimised", "plain"])
def session(request):
    with tf.Session(optimize=request.param) as session:
        yield session


def plans(session):
    return [plan for request in session._requests.values() for plan in request.plans.values()]


def computed(session):
    return [step.rule for step in plans(session)[-1].program.steps if not step.is_barrier]


def test_fetches_keep_their_nesting(session):
    x, pair = tf.constant(2, name="x"), namedtuple("Pair", "a b")
    found = session.run({"list": [x, "x:0"], "pair": pair(x.op, (x + 1,)), "op": "x", "none": []})
    assert found == {"list": [2, 2], "pair": pair(None, (3,)), "op": None, "none": []}
    assert isinstance(found["list"][0], np.int32)
    assert session.run(tf.constant("é")) == "é".encode()


def test_any_tensor_can_be_fed(session):
    x, constant, variable = tf.placeholder(tf.float32, name="x"), tf.constant(2.0), tf.Variable(1.0)
    middle = x * constant
    total = middle + variable
    assert session.run(total, {"x:0": 3, constant: 4, variable: 1}) == 13
    assert session.run([total, middle], {(middle, variable): (5, 2)}) == [7, 5]


def test_the_default_session(graph):
    x = tf.placeholder(tf.int32)
    variable, session = tf.Variable(0), tf.Session(graph=graph)
    with pytest.raises(ValueError, match="no default session"):
        x.eval({x: 1})
    tf.assign(variable, x).op.run({x: 3}, session)
    assert variable.eval(session=session) == 3
    with session:
        assert (variable + x).eval({x: 1}) == 4
    with pytest.raises(RuntimeError, match="closed"):
        session.run(variable)
    interactive = tf.InteractiveSession()
    variable.load(7)
    assert variable.eval() == 7
    interactive.close()
    assert tf.get_default_session() is None


def test_only_what_is_needed_runs(session):
    count = tf.Variable(0)
    count.initializer.run()
    tf.placeholder(tf.float32) + 1
    increment = tf.assign_add(count, 1)
    flag = tf.placeholder(tf.bool, [])
    chosen = tf.cond(flag, lambda: tf.assign_add(count, 10), lambda: -count)
    assert [session.run(count * 2), session.run([increment, increment])] == [0, [1, 1]]
    assert [session.run(chosen, {flag: value}) for value in (False, True, False)] == [-1, 11, -11]


def test_control_edges_order_reads_and_writes(session):
    variable = tf.Variable(1)
    before = variable + 0
    with tf.control_dependencies([before]):
        doubling = tf.assign(variable, variable * 2)
    with tf.control_dependencies([doubling]):
        between, constant = tf.identity(variable), tf.constant(100)
    with tf.control_dependencies([between, constant + variable]):
        last = tf.assign_add(variable, 10)
    variable.initializer.run()
    assert session.run([last, between, before]) == [12, 2, 1]
    assert session.run(constant + variable) == 124


def test_reads_that_nothing_orders_see_the_old_values(session):
    a, b = tf.Variable([1.0]), tf.Variable([2.0])
    tf.global_variables_initializer().run()
    held = a.eval()
    assert session.run([tf.group(a.assign(b), b.assign(a), a.assign_add([5.0])), a[:], b[:]])[1:] == [1, 2]
    assert (held, a.eval(), b.eval()) == (1, 7, 1)


def test_a_loop_sees_its_own_updates(session):
    total = tf.Variable(0)

    def body(index):
        with tf.control_dependencies([total.assign_add(index)]):
            return index + 1

    end = tf.while_loop(lambda index: total < 10, body, [0])
    total.initializer.run()
    assert session.run([end, end + total]) == [5, 15]


def test_a_variable_may_change_its_shape(session):
    variable = tf.Variable([1], validate_shape=False)
    size, grow = tf.size(variable), tf.assign(variable, tf.tile(variable, [2]), validate_shape=False)
    variable.initializer.run()
    assert [(session.run(size), len(session.run(grow)), session.run(tf.size(grow))) for _ in range(2)] == [
        (1, 2, 4),
        (4, 8, 16),
    ]


def test_sessions_have_variables_of_their_own(session):
    variable = tf.Variable([0, 0])
    variable.load([1, 2])
    tf.scatter_add(variable, [1, 1], [5, 5]).eval()
    assert variable.eval().tolist() == [1, 12]
    assert not tf.Session().run(tf.is_variable_initialized(variable))


def test_what_is_missing_is_named_before_anything_changes(session):
    count, unset, x = tf.Variable(0), tf.Variable(0, name="unset"), tf.placeholder(tf.int32, [2], "x")
    count.initializer.run()
    with tf.control_dependencies([count.assign_add(1)]):
        fed, read = x + 1, unset + 1
    for fetch, feeds, error, message in [
        (fed, {}, tf.errors.InvalidArgumentError, "must feed a value for 'x'"),
        (fed, {x: [1]}, ValueError, r"shape \[1\] to 'x'"),
        (fed, {x: "a"}, TypeError, "'x' cannot be int32"),
        (fed, {x: count}, TypeError, "'x' must be fed a number"),
        (read, {}, tf.errors.FailedPreconditionError, "'unset' has not been initialised"),
        ([fed, "absent:0"], {x: [1, 2]}, tf.errors.NotFoundError, "no tensor named 'absent:0'"),
        ([fed, None], {x: [1, 2]}, TypeError, "got None"),
        (count.assign(1), {count: 2}, ValueError, "needs the variable"),
    ]:
        with pytest.raises(error, match=message):
            session.run(fetch, feeds)
    assert count.eval() == 0


def test_an_unsupported_op_is_named_before_anything_changes(graph):
    count = tf.Variable(0, name="count")
    count.assign_add(1, name="add")
    loaded = fs.Graph((*fs.load(graph).ops, Op("odd", "Exotic", (Source("add"),))))
    session = tf.Session(loaded)
    session.run("count/Assign")
    with pytest.raises(tf.errors.UnimplementedError, match=r"Exotic \(at 'odd'\)"):
        session.run("odd:0")
    assert session.run("count:0") == 0


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([Op("a", "Neg", (Source("a"),))], "'a' depends on itself"),
        ([Op("a", "Neg", (Source("gone"),))], "'a' reads 'gone'"),
        ([Op("a", "Neg", controls=("gone",))], "'a' waits for 'gone'"),
        ([Op("a", "Neg")], r"'a' \(Neg\)"),
        ([Op("a", "Cast")], "'DstT' is missing"),
        ([Op("b", "NoOp"), Op("a", "Neg", (Source("b", 3),))], "'b' has no output 3"),
    ],
)
def test_a_malformed_graph_is_refused(ops, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        tf.Session(fs.Graph(tuple(ops))).run("a")


def test_a_failing_op_is_named(session):
    index = tf.placeholder(tf.int32, [])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'pick' \(GatherV2\): index 5 is not in \[0, 2\)"):
        session.run(tf.gather([1, 2], index, name="pick"), {index: 5})
    with tf.control_dependencies([tf.Assert(index > 0, [index])]):
        checked = tf.shape(index)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"assertion failed: \[-1\]"):
        session.run(checked, {index: -1})


def test_a_fault_on_a_branch_that_is_not_taken_is_none(session):
    x = tf.placeholder(tf.float32)
    chosen = tf.cond(tf.equal(tf.size(x), 4), lambda: tf.reshape(x, [2, 2], "square"), lambda: x)
    assert session.run(chosen, {x: [1, 2, 3]}).shape == (3,)
    with pytest.raises(tf.errors.InvalidArgumentError, match="cond/square"):
        session.run("cond/square:0", {x: [1, 2, 3]})


def test_a_device_that_is_not_there_needs_soft_placement():
    with tf.device("/job:nowhere"):
        x = tf.constant(0.25) * 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="/job:nowhere"):
        tf.Session().run(x)
    assert tf.Session(config=tf.ConfigProto(allow_soft_placement=True)).run(x) == 0.5


def test_depth_is_no_limit(session):
    total = start = tf.placeholder(tf.int32, [])
    for _ in range(3000):
        total = -total
    assert session.run([total, tf.while_loop(lambda i: i < 3000, lambda i: i + 1, [0])], {start: 1}) == [1, 3000]


def test_plans_are_kept_and_their_number_is_bounded(session):
    x = tf.placeholder(tf.float32, [None])
    mean = tf.reduce_sum(x) / tf.to_float(tf.size(x))
    assert [session.run(mean, {x: np.arange(size)}) for size in [*range(1, 30)] * 2] == [*np.arange(29) / 2] * 2
    assert len(plans(session)) == 9


def test_constants_fold_and_equal_ops_are_shared():
    x = tf.placeholder(tf.float32, [None, 2])
    result = tf.exp(x) * tf.sqrt(tf.to_float(tf.size(x))) + tf.exp(tf.identity(tf.reshape(x, tf.shape(x))))
    optimised, plain = tf.Session(), tf.Session(optimize=False)
    assert_same(*(session.run([result], {x: np.ones((3, 2))}) for session in (optimised, plain)))
    assert [rule.op.type for rule in computed(optimised)] == ["Exp", "Mul", "AddV2"]
    assert len(computed(plain)) == 10


def test_random_ops_are_neither_shared_nor_folded(session):
    first, second = (tf.random_uniform([], seed=seed) for seed in (None, None))
    assert len({*session.run([first, second]), *session.run([first, second])}) == 4


def test_elementwise_chains_are_fused():
    x, bias = tf.placeholder(tf.float32, [None, 300]), tf.placeholder(tf.float32, [300])
    shifted = x + tf.exp(bias)
    results = [tf.cast(shifted * tf.sigmoid(shifted) > 0.5, tf.int8), shifted[0]]
    feeds = {x: np.random.default_rng(0).normal(size=(300, 1000)).astype(np.float32).T, bias: np.linspace(-1, 1, 300)}
    optimised = tf.Session()
    assert_same(optimised.run(results, feeds), tf.Session(optimize=False).run(results, feeds))
    assert [len(rule.members) for rule in computed(optimised) if isinstance(rule, Fused)] == [1, 4]


@pytest.mark.parametrize("seed", range(30))
def test_optimising_changes_no_result_of_a_random_program(seed):
    generator = np.random.default_rng(seed)
    x, variables = tf.placeholder(tf.float64, [None]), [tf.Variable(np.ones(3) * index) for index in range(2)]
    made = [x, *variables, tf.constant(np.ones(3)), tf.random_normal([3], dtype=tf.float64, seed=1)]
    makers = [
        lambda a, b, v: a + b,
        lambda a, b, v: tf.sin(a) * tf.sin(a),
        lambda a, b, v: tf.reshape(a, tf.shape(b)),
        lambda a, b, v: tf.fill(tf.shape(a), np.float64(2)),
        lambda a, b, v: v.assign_add(tf.cos(a)),
        lambda a, b, v: tf.identity(v),
        lambda a, b, v: tf.cond(a[0] > b[1], lambda: v.assign(a) + 0, lambda: b - v),
        lambda a, b, v: tf.while_loop(lambda i, c: i < 2, lambda i, c: (i + 1, tf.tanh(c + v)), [0, a])[1],
    ]
    for _ in range(25):
        a, b, after = (made[index] for index in generator.integers(len(made), size=3))
        with tf.control_dependencies([after] if generator.random() < 0.3 else []):
            made.append(makers[generator.integers(len(makers))](a, b, variables[generator.integers(2)]))
    results = []
    for session in (tf.Session(), tf.Session(optimize=False)):
        session.run(tf.global_variables_initializer())
        results.append([session.run(made[-6:] + variables, {x: [1, 2, 3]}) for _ in range(2)])
    assert_same(*results)


def test_tensors_are_freed_after_their_last_use(session):
    y = x = tf.placeholder(tf.float64, [1000, 250])
    for _ in range(30):
        y = tf.cumsum(y) - tf.cumsum(y, 1)
    values = np.zeros((1000, 250))
    session.run(y, {x: values})
    tracemalloc.start()
    session.run(y, {x: values})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * values.nbytes


def test_independent_heavy_ops_run_at_the_same_time(session, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    meeting, compute = threading.Barrier(2, timeout=20), matrices.MatMul.compute
    monkeypatch.setattr(matrices.MatMul, "compute", lambda *arguments: (meeting.wait(), compute(*arguments))[1])
    x = tf.placeholder(tf.float32, [300, 300])
    total = tf.matmul(x, x + 1) + tf.matmul(x + 2, x)
    assert (session.run(total, {x: np.ones((300, 300))}) == 1500).all()


def test_threads_may_share_a_session(session):
    count = tf.Variable(0)
    count.initializer.run()
    increment = count.assign_add(1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: session.run(increment), range(400)))
    assert count.eval() == 400


def test_neither_tensorflow_nor_onnxruntime_is_imported():
    code = """import sys, tempfile
from flowscope.examples import basics
basics.main(tempfile.mkdtemp())
assert not {"tensorflow", "onnxruntime"} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_a_branch_may_return_an_assignment(session):
    count, flag = tf.Variable(1), tf.placeholder(tf.bool)
    both = tf.cond(flag, lambda: tf.assign(count, 5), lambda: tf.assign_add(count, 1))
    one = tf.cond(flag, lambda: tf.assign_sub(count, 2), lambda: count)
    count.initializer.run()
    assert [session.run(chosen, {flag: holds}) for chosen in (both, one) for holds in (False, True)] == [2, 5, 5, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.nn.softmax_cross_entropy_with_logits(logits=x, labels=tf.transpose(x)), "broadcast"),
        (lambda x: tf.nn.in_top_k(x, [0], 1), "2 and 1"),
        (lambda x: tf.scatter_nd([[0], [1], [1]], x[:1], [2, 3]), r"\[3, 3\], not \[1, 3\]"),
        (lambda x: tf.gather_nd(x, [[0, 0, 0]]), "not coordinates in 2 dimensions"),
    ],
)
def test_shapes_that_only_a_run_shows_to_be_wrong(build, message, session):
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(build(x), {x: np.ones((2, 3))})


def test_an_array_in_place_of_the_feeds_is_named(session):
    with pytest.raises(tf.errors.DTypeError, match="feed_dict must be a dict"):
        session.run(tf.constant(1), np.ones(2))


def test_a_placeholder_made_in_a_branch_counts_only_if_that_is_taken(session):
    chosen = tf.cond(True, lambda: tf.constant(1), lambda: tf.placeholder(tf.int32, name="x"))
    assert chosen.eval({"cond/x:0": 5}) == 1


def test_a_tensor_inside_a_loop_is_named_if_fetched_or_fed(session):
    last = tf.while_loop(lambda count: count < 3, lambda count: tf.add(count, 1, "next"), [0])
    for arguments in (["while/next:0"], [last, {"while/next:0": 5}]):
        with pytest.raises(tf.errors.InvalidArgumentError, match="'while/next:0' is inside a loop"):
            session.run(*arguments)
    with pytest.raises(tf.errors.InvalidArgumentError, match="inside a loop"):
        tf.Session(fs.load(session.graph)).run("while/next:0")


def test_a_loaded_graphs_graph_def_is_a_message(cifar):
    assert [node.name for node in tf.Session(cifar).graph_def.node] == [op.name for op in cifar.ops]
