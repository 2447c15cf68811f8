"""Reading weights and batches in place, and visiting only picked gradients, change no result."""

import math

import numpy as np
import pytest

import autograd as ag

ROWS, WIDTH = 300, 7  # so that rows straddle pages, and tables do not start on one


def layer(matrix, x):
    return [ag.dot(row, x).tanh() for row in matrix]


# Each is a function of two tables, a matrix and two indices.
USES = {
    "one table": lambda A, B, W, i, j: ag.take(A, i),
    "one table twice": lambda A, B, W, i, j: ag.take(A, i) + ag.take(A, j),
    "two tables with one index": lambda A, B, W, i, j: ag.take(A, i) + ag.take(B, i),
    "part of a table": lambda A, B, W, i, j: ag.take(A[100:], ag.minimum(i, 199)),
    "a table and a matrix": lambda A, B, W, i, j: layer(W, ag.take(B, j)),
    "a table that is a matrix too": lambda A, B, W, i, j: layer(A[40:60], ag.take(A, i)),
    "a table and one of its cells": lambda A, B, W, i, j: [*ag.take(A, i), A[150][3]],
    "a table and a fixed row": lambda A, B, W, i, j: [ag.dot(A[150], ag.take(A, i))],
    "a table and its penalty": lambda A, B, W, i, j: [*ag.take(A, i), ag.dot(A.flat, A.flat) / 9e2],
    "a table that a weight indexes": lambda A, B, W, i, j: ag.take(A, W[0][0] * 0 + 200),
    "a matrix and its penalty": lambda A, B, W, i, j: [
        *layer(W, ag.take(A, i)),
        ag.dot(W.flat, W.flat) / 9e2,
    ],
    "a matrix in the first stage": lambda A, B, W, i, j: [h * i / 99 for h in layer(W, A[9])],
    "a matrix from two blocks": lambda A, B, W, i, j: layer([A[-1], B[0], B[1]], [i / 99] * WIDTH),
    "a matrix with gaps": lambda A, B, W, i, j: layer([W[0], W[2], W[7]], ag.take(A, i)),
}


def build(use, dtypes=(np.float64,) * 3):
    rng = np.random.default_rng(0)
    shapes = (ROWS, WIDTH), (ROWS, WIDTH), (21, WIDTH)
    blocks = [
        ag.parameters(rng.normal(size=shape).astype(dtype))
        for shape, dtype in zip(shapes, dtypes, strict=True)
    ]

    def loss(i, j):
        results = USES[use](*blocks, i, j)
        return ag.sum([(k * result / 9).sin() for k, result in enumerate(results, 1)])

    return blocks, loss


def take_gradients(blocks):
    gradients = np.concatenate([block.grad.ravel() for block in blocks])
    for block in blocks:
        block.grad = 0
    return gradients


def check(program, blocks, pairs, repeats=1, tolerance=1e-11):
    expected = ag.mean([program.fn(ag.Value(i), ag.Value(j)) for i, j in pairs])
    expected.backward()
    gradients = take_gradients(blocks)
    assert program.backward(*np.tile(pairs, (repeats, 1)).T) == pytest.approx(
        expected.data, abs=tolerance
    )
    np.testing.assert_allclose(take_gradients(blocks), gradients, rtol=0, atol=tolerance)


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("dtypes", ["ddd", "fff", "fdf"])
def test_each_call_sees_the_current_weights_and_adds_only_its_own_gradient(use, dtypes):
    blocks, loss = build(use, dtypes)
    program, rng = ag.compile(loss), np.random.default_rng(1)
    tolerance = 1e-11 if dtypes == "ddd" else 1e-4
    check(program, blocks, [(0, ROWS - 1), (ROWS - 1, 0)], tolerance=tolerance)
    for count, repeats in (1, 1), (40, 1), (3, 7000), (5, 1):  # 21,000 need threads and chunks
        check(program, blocks, rng.integers(ROWS, size=(count, 2)).tolist(), repeats, tolerance)
        for block in blocks:
            block.data = rng.normal(size=block.shape)


@pytest.mark.parametrize("count", [300, 40_000])
def test_a_call_that_failed_leaves_nothing_for_the_next(count):
    blocks, loss = build("a table and a matrix")
    program, indices = ag.compile(loss), np.append(np.arange(count) % ROWS, ROWS)
    with pytest.raises(IndexError, match=f"example {count}"):
        program.backward(indices, indices)
    assert not take_gradients(blocks).any()
    program(indices[:9], indices[:9])
    check(program, blocks, [(5, 6), (200, 100)])


def test_a_pass_that_is_redone_with_care_counts_a_picked_row_once():
    table, W = ag.parameters(np.ones((ROWS, WIDTH))), ag.parameters(np.ones((21, WIDTH)))

    def loss(k, x):
        masked = ag.where(x < 1, ag.sum(layer(W, [x] * WIDTH)), 0)
        return ag.sum(ag.take(table, k)) + masked

    assert ag.compile(loss).backward([100, 200] * 8, [math.inf] * 16) == WIDTH
    assert table.grad[[100, 200]].tolist() == [[0.5] * WIDTH] * 2 and table.grad.sum() == WIDTH
    assert not W.grad.any()


def misaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


@pytest.mark.parametrize("width", [32, 37, 1001])
@pytest.mark.parametrize("count", [129, 258, 9001])  # a lone last example, and several chunks
def test_a_large_batch_gives_the_same_results_in_place_as_copied(width, count, dtype):
    rng = np.random.default_rng(0)
    w = ag.parameters(rng.integers(-9, 9, width).astype(dtype))
    program = ag.compile(lambda x, y: ag.dot(w, x) * y)
    # Whole numbers, so that the results are exact. Each batch differs from the one before.
    for layout in np.array, np.asfortranarray, np.array, misaligned, lambda X: X[::-1].copy()[::-1]:
        X, y = rng.integers(-9, 9, (count, width)).astype(dtype), rng.integers(-9, 9, count)
        np.testing.assert_array_equal(program(layout(X), y), X @ w.data * y)
        w.grad = 0
        program.backward(layout(X), y)
        np.testing.assert_allclose(w.grad, y @ X / count, atol=1e-3)
