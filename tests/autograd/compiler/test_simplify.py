"""The passes and grouping do their work. test_random_programs.py shows that they do no harm."""

import math

import numpy as np
import pytest

import autograd as ag
from autograd import Value


def listing(fn, *shapes):
    program = ag.compile(fn)
    program(*[np.ones((4, *shape)) for shape in shapes])
    return str(program)


def test_printing_a_program_shows_its_instructions():
    W, b = ag.parameters(np.ones((4, 5), np.float32)), ag.parameters(np.ones(4, np.float32))
    text = listing(lambda x: [ag.dot(w, x, bias).tanh() for w, bias in zip(W, b, strict=True)], [5])
    words = ["float32", "once for each call", "weights", "for each example", "inputs", "matmul 4×5"]
    positions = [text.index(word) for word in [*words, "tanh", "return"]]
    assert positions == sorted(positions) and text.count("tanh") == 1


def test_every_kind_of_instruction_prints():
    w = ag.parameters([1.0, 2.0])
    text = listing(lambda x, k: ag.max(x) * ag.take(w, k) * ag.uniform() / w[0].exp(), [3], [])
    assert all(word in text for word in ("max", "take", "uniform", "exp"))


def test_a_program_that_has_not_run_says_so():
    assert "not been called" in str(ag.compile(abs))


def with_a_loop(w, x, b):
    for p, q in zip(w, x, strict=True):
        b += p * q
    return b


WEIGHTED_SUMS = {
    "dot": ag.dot,
    "sum": lambda w, x, b: sum(p * q for p, q in zip(w, x, strict=True)) + b,
    "sum from the bias": lambda w, x, b: sum((q * p for p, q in zip(w, x, strict=True)), b),
    "ag.sum": lambda w, x, b: ag.sum([p * q for p, q in zip(w, x, strict=True)] + [b]),
    "loop": with_a_loop,
    "numpy": lambda w, x, b: np.array(w) @ np.array(x) + b,
}


@pytest.mark.parametrize("plain", [True, False], ids=["plain leaves", "block"])
@pytest.mark.parametrize("style", WEIGHTED_SUMS)
def test_a_layer_becomes_one_matrix_product_however_it_is_written(style, plain):
    rows = (
        [[Value(i) for i in range(8)] for _ in range(6)] if plain else ag.parameters(np.eye(6, 8))
    )
    text = listing(lambda x: [WEIGHTED_SUMS[style](w[:7], x, w[7]) for w in rows], [7])
    assert text.count("matmul") == 1 and "matmul 6×7" in text


def test_weights_shared_across_positions_make_one_matrix_product():
    kernels = ag.parameters(np.ones((2, 3)))
    text = listing(lambda x: [ag.dot(w, x[i : i + 3]) for w in kernels for i in range(18)], [20])
    assert text.count("matmul") == 1 and "dot" not in text


def test_what_no_example_affects_runs_once_for_each_call():
    w = Value(1.0)
    once, each = listing(lambda x: x.sin() * w.exp(), []).split("for each example")
    assert "exp" in once and "exp" not in each and "sin" in each


def test_repeats_are_merged_constants_folded_and_dead_code_dropped():
    def fn(x):
        x.cos()
        return x.tanh().exp() / x.tanh() - Value(4.0).sqrt()

    text = listing(fn, [])
    assert text.count("tanh") == 1 and "tanh r[0]" in text
    assert "sqrt" not in text and "cos" not in text


@pytest.mark.parametrize(
    ("fn", "x"),
    [
        (lambda x: x / x, 0),
        (lambda x: x - x, math.inf),
        (lambda x: x * 0, math.inf),
        (lambda x: ag.dot([0, 0, 1], [x, 1, 1]), math.inf),
        (lambda x: x.log().exp(), -1),
        (lambda x: x.sqrt() ** 2, -1),
        (lambda x: x / 0.0 + x / -0.0, 1),
    ],
)
def test_no_rewrite_turns_nan_into_a_number(fn, x, engine):
    assert math.isnan(engine.value(fn, x))


def test_two_draws_are_never_merged():
    noisy = ag.define_op("noisy", lambda x: x + ag.uniform(), lambda x, y: (1,))
    draws = ag.compile(lambda x: [ag.uniform(), ag.uniform(), noisy(x), noisy(x)])([0.0])
    assert len(set(draws[0])) == 4


@pytest.mark.parametrize(
    ("fn", "instruction"),
    [
        (lambda x: x[0] * x[1] + x[2], "multiply_add r[0] r[1] r[2]"),
        (lambda x: x[2] + x[0] * x[1], "multiply_add r[0] r[1] r[2]"),
        (lambda x: x[2] - x[0] * x[1], "multiply_subtract r[0] r[1] r[2]"),
        (lambda x: x[0] * x[1] + x[2] * x[3], "add_products r[0] r[1] r[2] r[3]"),
        (lambda x: x[0] + x[1] + x[2] + x[3], "sum r[0:4]"),
        (lambda x: ag.sum(x[:2]), "+ r[0] r[1]"),
        (lambda x: x[1] ** 2, "* r[1] r[1]"),
    ],
)
def test_short_expressions_become_one_instruction(fn, instruction):
    *_, inputs, only, _ = listing(fn, [4]).splitlines()
    assert inputs.endswith("inputs") and only.endswith(f" = {instruction}")


def test_ops_on_a_convolutions_results_are_one_instruction_each():
    kernels = ag.parameters(np.ones((3, 4)))
    text = listing(
        lambda x: [ag.dot(w, x[i : i + 4]).tanh().exp() for w in kernels for i in range(9)], [12]
    )
    assert text.count("tanh") == text.count("exp") == 1


def test_picks_that_alternate_between_two_tables_are_one_instruction_for_each():
    A, B = ag.parameters(np.ones((9, 20))), ag.parameters(np.ones((9, 20)))
    text = listing(lambda k: [ag.take(a, k) * ag.take(b, k) for a, b in zip(A, B, strict=True)], [])
    assert text.count("take") == 2
