"""What a tracer could get silently wrong is refused, with the user's line and the cure."""

import contextlib
import copy
import itertools
import math
import random

import numpy as np
import pytest

import autograd as ag
from autograd import Value
from autograd.compiler import trace

w, block = Value(2.0), ag.parameters([1.0, 2.0])


def assigns(x):
    w.data = 3.0


# Each offence is on one line, which the error must quote.
OFFENCES = {
    "if": (lambda x: x if x > 0 else -x, "ag.where"),
    "if on a leaf": (lambda x: x if w > 0 else -x, "ag.where"),
    "and": (lambda x: (x > 0) and (x < 1), "ag.where"),
    "max": (lambda x: max(x, 0), "ag.where"),
    "sorted": (lambda x: sorted([x, w])[0], "ag.where"),
    "np.maximum": (lambda x: np.maximum(np.array([x]), 0)[0], "ag.where"),
    "label == k": (lambda label: w * (label == 1), "ag.equal"),
    "label != k": (lambda label: w * (np.int64(1) != label), "ag.equal"),
    "v == w": (lambda x: w * (x == w), "ag.equal"),
    "in": (lambda x: w * (x in [0, 1]), "ag.equal"),
    ".data": (lambda x: x * x.data, "detach"),
    "a leaf's .data": (lambda x: x * w.data, "detach"),
    "a result's .data": (lambda x: x * (w + 1).data, "compiled=False"),
    "a cell's .data": (lambda x: x * block[0].data, "detach"),
    "a block's .data": (lambda x: x * block.data.sum(), "detach"),
    ".grad": (lambda x: x * w.grad, "compiled=False"),
    "a block's .grad": (lambda x: x * block.grad[0], "compiled=False"),
    ".local_grads": (lambda x: (x * x).local_grads[0], "compiled=False"),
    ".forward_data": (lambda x: x.forward_data, "compiled=False"),
    "to_numpy": (lambda x: x * ag.to_numpy([w])[0], "compiled=False"),
    "format": (lambda x: float(f"{x:.1f}"), "compiled=False"),
    "copy": (lambda x: copy.copy(w) * x, "compiled=False"),
    "math.exp": (lambda x: math.exp(x), "v.exp()"),
    "list[v]": (lambda x: [1, 2][x], "ag.take"),
    "block[v]": (lambda x: block[x], "ag.take"),
    "array[v]": (lambda x: np.arange(2.0)[x], "ag.take"),
    "dict[v]": (lambda x: {0: 1, 1: 2}[x], "ag.take"),
    "backward": (lambda x: (x * w).backward(), "backward()"),
    "grad as floats": (lambda x: ag.grad(x * x, [x])[0], "create_graph=True"),
    "backward_steps": (lambda x: next(ag.backward_steps(x * x)).total, "compiled=False"),
    "a program": (lambda x: ag.compile(abs)([1])[0], "call the function itself"),
    "random": (lambda x: x * random.random(), "ag.uniform"),
    "a coin": (lambda x: x if random.random() < 0.5 else -x, "ag.uniform"),
    "NumPy's random": (lambda x: x * np.random.default_rng().random(), "ag.uniform"),
    "a counter": (lambda x, step=itertools.count(): x * next(step), "in a Value"),  # noqa: B008
    "a new weight": (lambda x: x * ag.Parameter(1.0), "outside the function"),
    "no result": (lambda x: None, "return a Value"),
}


@pytest.mark.parametrize("name", OFFENCES)
def test_code_that_would_be_frozen_into_the_program_is_refused(name):
    fn, cure = OFFENCES[name]
    random.seed(0)
    with pytest.raises(ag.TraceError) as caught:
        ag.compile(fn)([1.0])
    message, where = str(caught.value).split("\n", 1)
    assert cure in message
    assert f'"{__file__}", line {fn.__code__.co_firstlineno}' in where and f'"{name}": (' in where


def test_the_line_is_the_innermost_of_the_users_and_nothing_was_changed():
    with pytest.raises(ag.TraceError, match=r"in assigns\n +w\.data = 3\.0"):
        ag.compile(lambda x: assigns(x))([1.0])
    assert w.data == 2


def test_catching_the_refusal_does_not_hide_it():
    def fn(x):
        with contextlib.suppress(Exception):
            if x > 0:
                return x
        return -x

    with pytest.raises(ag.TraceError, match="if x > 0"):
        ag.compile(fn)([1.0])


@pytest.mark.parametrize("use", [lambda x, h: x * h, lambda x, h: h, lambda x, h: ag.dot([h], [x])])
def test_an_inner_node_from_outside_is_refused_unless_it_is_detached(use):
    h = w * w
    h.label = "area"
    with pytest.raises(ag.TraceError, match=r"\* \(area\).*outside.*detach"):
        ag.compile(lambda x: use(x, h))([1.0])
    assert ag.compile(lambda x: use(x, h.detach()))([1.0]) == 4


def test_state_carried_from_one_call_to_the_next_is_refused():
    state = [Value(0.0)]

    def running_total(x):
        state[0] += x
        return state[0]

    with pytest.raises(ag.TraceError):
        ag.compile(running_total)([1.0, 2.0])


def test_a_detached_weight_still_follows_its_weight():
    weight = Value(2.0)
    program = ag.compile(lambda x: x * weight.detach())
    program([1.0])
    weight.data = 3
    assert (program.backward([1.0]), weight.grad) == (3, 0)


def test_python_numbers_are_fixed_by_the_trace_and_values_are_not():
    settings = {"number": 1.0, "value": Value(10.0)}
    program = ag.compile(lambda x: x * settings["number"] + settings["value"])
    program([1.0])
    settings["number"], settings["value"].data = 2.0, 20.0
    assert program([1.0]) == 21


@pytest.mark.parametrize("compare", ["x < t", "x <= t", "x > t", "x >= t", "t < x", "t > x * 1"])
def test_a_new_leaf_can_be_a_threshold(compare):
    """The first trace stores the leaf, which changes whose operator Python tries first."""
    fn = eval(f"lambda x: {compare}", {"t": Value(1.0)})
    assert ag.compile(fn)([0, 1, 2]).tolist() == [fn(Value(x)).data for x in (0, 1, 2)]


def test_a_vector_of_new_leaves_can_be_shared_by_several_dots():
    leaves = [Value(1.0), Value(2.0)]

    def fn(x):
        row = ag.vector(leaves)
        return ag.dot(row, x) * ag.dot(row, row)

    assert ag.compile(fn)([[1, 1]]) == 15


def test_labels_scopes_printing_and_new_values_do_no_harm():
    def fn(x):
        with ag.scope("neuron"):
            y = x * Value(3.0, "three")
        y.label = f"{y}"
        assert "traced" in y.label and "nan" not in y.label
        return y

    assert ag.compile(fn)([2.0]) == 6


def test_the_functions_own_error_comes_through_and_a_later_call_can_succeed():
    program = ag.compile(lambda x: x[2])
    with pytest.raises(IndexError, match="list index out of range"):
        program([[1, 2]])
    assert program([[1, 2, 3]]) == 3


def test_ragged_results_are_refused():
    with pytest.raises(ValueError, match=r"\(1,\), \(2,\)"):
        ag.compile(lambda x: [[x], [x, x]])([1.0])


@pytest.mark.parametrize(
    "grow", [lambda v: v + 1, Value.tanh, lambda v: ag.sum([v]), lambda v: ag.dot([v], [2])]
)
def test_an_endless_function_is_stopped_at_the_size_limit(grow, monkeypatch):
    monkeypatch.setattr(trace, "MAX_NODES", 30_000)

    def endless(x):
        for _ in range(100_000):
            x = grow(x)
        pytest.fail("the limit did not stop it")

    with pytest.raises(ag.TraceError, match=r"more than 30,000 nodes.*ag\.dot"):
        ag.compile(endless)([1.0])


def test_an_example_beyond_the_size_limit_is_refused_before_the_function_runs():
    with pytest.raises(ag.TraceError, match="more than 2,000,000 nodes"):
        ag.compile(lambda x: pytest.fail("it ran"))(np.broadcast_to(0.0, (1, 10**5, 10**4)))


def test_an_eager_graph_that_dies_between_the_two_traces_does_not_make_them_differ():
    w = ag.parameters([1.0, 2.0])
    earlier = [ag.dot(w, [1, 1])]

    def fn(x):
        result = ag.dot(w, [item.exp() for item in x])
        earlier.clear()
        return result

    assert ag.compile(fn)([[0, 0]]) == 3


def test_a_gradient_inside_a_trace_ignores_an_eager_graph_with_older_weights():
    w = ag.parameters([1.0, 2.0])
    earlier = [ag.dot(w, [1, 1])]
    w.data = [10, 20]

    def fn(x):
        slopes = ag.grad(ag.dot(w, x).sin(), x, create_graph=True)
        earlier.clear()
        return slopes[0]

    assert ag.compile(fn)([[1, 1]]) == pytest.approx(10 * math.cos(30))
