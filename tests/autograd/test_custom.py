import math

import pytest

import autograd as ag
from autograd import Value

hypot = ag.define_op("hypot", lambda a, b: (a * a + b * b).sqrt(), lambda a, b, y: (a / y, b / y))
sinh = ag.define_op("sinh", lambda x: (x.exp() - (-x).exp()) / 2, lambda x, y: (cosh(x),))
cosh = ag.define_op("cosh", lambda x: (x.exp() + (-x).exp()) / 2, lambda x, y: (sinh(x),))


def test_a_defined_op_is_one_node_with_a_name_and_a_formula():
    result = hypot(Value(3.0), 4)
    assert ag.topological_order(result) == [result]
    assert (result.data, result.local_grads, result.op.name) == (5, (0.6, 0.8), "hypot")
    assert result.op.describe(["p", "q"]) == "hypot(p, q)"
    assert "hypot" not in ag.OPS


def test_a_name_with_braces_stays_text():
    op = ag.define_op("f{0}", lambda x: x, lambda x, y: (1,))(Value(1)).op
    assert op.describe(["p"]) == "f{0}(p)" and "f{0}" in op.describe_slope(0, ["p"], "z")


def test_a_defined_op_has_second_derivatives_through_its_result(engine):
    def slope(a, b):
        return ag.grad(hypot(a, b), [a], create_graph=True)[0]

    assert engine.gradients(slope, 3, 4) == pytest.approx([16 / 125, -12 / 125], engine.tolerance)


def test_derivative_rules_may_use_each_other(engine):
    def slope(x):
        return ag.grad(sinh(x), [x], create_graph=True)[0]

    assert engine.value(slope, 1) == pytest.approx(math.cosh(1), engine.tolerance)
    assert engine.gradients(slope, 1) == pytest.approx([math.sinh(1)], engine.tolerance)


def test_the_given_derivative_is_used_even_where_the_forward_rule_disagrees(engine):
    step = ag.define_op("step", lambda x: x > 0, lambda x, y: (1,))
    reversed_slope = ag.define_op("reversed", lambda x: x, lambda x, y: [-1])
    assert engine.value(lambda x: 3 * step(x) + reversed_slope(x), 2) == 5
    assert engine.gradients(lambda x: 3 * step(x) + reversed_slope(x), 2) == [2]


def test_an_infinite_slope_leaves_the_result_alone(engine):
    root = ag.define_op("root", Value.sqrt, lambda x, y: (0.5 / y,))
    assert (engine.value(root, 0), engine.gradients(root, 0)) == (0, [math.inf])
    assert engine.gradients(lambda x: root(x.relu()), -1) == [0]


def test_a_derivative_rule_may_use_autograd_itself():
    def by_backward(x, y):
        (x * x * x).backward()
        return (x.grad,)

    def by_grad(x, y):
        return ag.grad(x * x * x, [x], create_graph=True)

    for rule in (by_backward, by_grad):
        assert ag.define_op("cube", lambda x: x**3, rule)(Value(2.0)).local_grads == (12,)


def test_a_rule_that_reads_data_runs_eagerly_but_does_not_compile():
    erf = ag.define_op(
        "erf", lambda x: math.erf(x.data), lambda x, y: (2 / math.pi**0.5 * (-x * x).exp(),)
    )
    ag.check_gradients(erf, 0.5)
    with pytest.raises(ag.TraceError, match=r"(?s)reads \.data.*math\.erf"):
        ag.compile(erf)([0.5])


@pytest.mark.parametrize(
    ("derivative", "error", "message"),
    [
        (lambda x, y: 2 * x, TypeError, r"tuple.*\(slope,\)"),
        (lambda x, y: (1, 2), ValueError, "1 inputs, but its derivative gave 2"),
    ],
)
def test_a_derivative_of_the_wrong_shape_is_refused(derivative, error, message, engine):
    with pytest.raises(error, match=message):
        engine.gradients(ag.define_op("square", lambda x: x * x, derivative), 1)


def test_a_derivative_rule_may_not_use_a_weight_from_outside():
    w = Value(2.0)
    scale = ag.define_op("scale", lambda x: 2 * x, lambda x, y: (w,))
    with pytest.raises(ValueError, match="pass it as an input"):
        scale(Value(1.0)).backward()
    with pytest.raises(ag.TraceError, match="pass it as an input"):
        ag.compile(scale).backward([1.0])


@pytest.mark.parametrize("use", ["leaf", "cell", "row", "inner node"])
def test_a_rule_may_not_hide_a_weight_that_would_get_no_gradient(use, engine):
    w, block = Value(2.0), ag.parameters([2.0])
    inner = w * w
    forward = {
        "leaf": lambda x: w * x,
        "cell": lambda x: block[0] * x,
        "row": lambda x: ag.dot(block, [x]),
        "inner node": lambda x: inner * x,
    }[use]
    with pytest.raises((ValueError, ag.TraceError), match="pass it as an input"):
        engine.gradients(ag.define_op("scale", forward, lambda x, y: (2,)), 1)


def test_a_derivative_that_raises_changes_no_gradient():
    broken = ag.define_op("broken", lambda x: x * x, lambda x, y: 2 * x)
    a, b, block = Value(1.0), Value(2.0), ag.parameters([3.0, 4.0])
    a.grad, block.grad = 0.1, [0.2, 0.3]
    # The pass meets the newest nodes first, so all the leaves get a share before the op fails.
    loss = broken(a) + ag.dot(block, [a, b]) + block[0] * b + ag.sum([a, b])
    with pytest.raises(TypeError, match="tuple"):
        loss.backward()
    assert (a.grad, b.grad, block.grad.tolist()) == (0.1, 0, [0.2, 0.3])
