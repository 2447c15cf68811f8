import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd as ag
from autograd import Value


@pytest.fixture
def pool():
    """Threads that take turns far more often than usual."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        yield pool
    sys.setswitchinterval(interval)


def train(seed, compiled=True):
    rng = np.random.default_rng(seed)
    W, scale = ag.parameters(rng.normal(size=(6, 5))), Value(1.0)
    X = rng.normal(size=(3000 if compiled else 3, 5))

    def loss(x):
        return ag.logsumexp(ag.dot(w, x) * scale * ag.uniform() for w in W)

    program = ag.compile(loss)
    with ag.seeded(seed):
        for _ in range(10):
            program.backward(X) if compiled else ag.mean(map(loss, X)).backward()
            W.data, W.grad = W.data - 0.1 * W.grad, 0
    return W.data.tolist(), scale.grad


def test_threads_with_their_own_leaves_get_the_bits_that_they_would_alone(pool):
    jobs = range(12), [True, True, False] * 4
    assert list(pool.map(train, *jobs)) == list(map(train, *jobs))


def test_other_threads_run_as_usual_while_one_is_tracing(pool):
    w, results = Value(2.0), []

    def fn(x):
        product = x * w
        for compiled in (False, True):
            results.append(pool.submit(train, 0, compiled).result())
        assert pool.submit(lambda: (w.data, ag.is_tracing())).result() == (2, False)
        return product * w

    assert (ag.compile(fn).backward([3.0]), w.grad) == (12, 12)
    assert results[:2] == [train(0, False), train(0, True)]


def test_an_assignment_in_another_thread_does_not_make_two_traces_differ(pool):
    theirs, pending = Value(1.0), [5.0]

    def fn(x):
        row = ag.vector(x)
        if pending:
            pool.submit(setattr, theirs, "data", pending.pop()).result()
        return ag.dot(row, [1, 2]) * ag.dot(row, [3, 4])

    assert ag.compile(fn)([[1, 1]]) == 21


def test_work_that_a_traced_function_hands_to_another_thread_is_refused(pool):
    def fn(x):
        return pool.submit(lambda: x * 2 if x > 0 else -x).result()

    with pytest.raises(ag.TraceError, match="another thread"):
        ag.compile(fn)([1.0])


def test_one_program_serves_several_threads_and_loses_no_gradient(pool):
    w = Value(2.0)
    program, start = ag.compile(lambda x: w * ag.sum(x)), threading.Barrier(4)
    X = np.ones((4096, 2))

    def call(number):
        start.wait()
        for count in (1, 37, 4096, 20_000) * 10:
            rows = np.full((count, 1 + number % 2), number)
            assert np.array_equal(program(rows), 2 * rows.sum(axis=1))
            program.backward(X)

    list(pool.map(call, range(4)))
    assert w.grad == 2 * 4 * 40


def test_one_example_gets_its_gradient_when_threads_share_only_the_weights():
    table = ag.parameters(np.arange(300_000.0).reshape(-1, 2))
    program = ag.compile(lambda k: ag.dot(ag.take(table, k), [2, 3]))
    for row in 0, 149_999:
        assert program.backward([row]) == 10 * row + 3
        assert table.grad[row].tolist() == [2, 3]
    assert table.grad.sum() == 10
    assert program(np.zeros(0)).shape == (0,)


@pytest.mark.parametrize("compare", ["t < x", "x > t", "t <= x", "x >= t"])
def test_a_leaf_that_another_thread_stores_meanwhile_does_not_make_two_traces_differ(compare, pool):
    """Storing changes the leaf's class, and so whose operator Python tries first."""
    threshold = Value(1.0)
    above = eval(f"lambda x: {compare}", {"t": threshold})

    def fn(x):
        result = above(x)
        pool.submit(ag.store, [threshold]).result()
        return result

    assert ag.compile(fn)([0, 2]).tolist() == [0, 1]
