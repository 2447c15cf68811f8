"""A Plan as text, for `print(program)`."""

from .lists import Array
from .plan import FIELDS, MATMUL, SPREAD, SUM, TAKE, TAKE_SHARED, Plan, Stage


def listing(plan: Plan) -> str:
    once = [f"{_span('s', 0, 1, plan.weight_count)} = weights"] if plan.weight_count else []
    once += [f"s[{row}] = {number}" for row, number in zip(*plan.constants, strict=True)]
    each = []
    if plan.graph.input_count:
        each.append(f"{_span('r', 0, 1, plan.graph.input_count)} = inputs")
    if plan.draw_count:
        each.append(f"{_span('r', plan.input_rows, 1, plan.draw_count)} = uniform")
    once += _lines(plan, plan.shared, "s")
    each += [*_lines(plan, plan.each, "r"), f"return {_rows('r', plan.outputs)}"]
    return "\n  ".join(["once for each call:", *once]) + "\n  ".join(["\nfor each example:", *each])


def _lines(plan: Plan, stage: Stage, space: str) -> list[str]:
    return [
        _line(plan, space, *step[: FIELDS.index("stretch")]) for step in stage.instructions.tolist()
    ]


def _line(
    plan: Plan, space: str, code: int, flags: int, count: int, out: int, *operands: int
) -> str:
    (a, a_step, b, b_step, c, c_step, *_), tables = operands, plan.tables
    if code < SUM:
        op = plan.graph.ops[code]
        pairs = list(zip(operands[::2], operands[1::2], strict=True))[: op.arity]
        text = " ".join([f"{op}", *[_span(space, start, step, count) for start, step in pairs]])
    elif code == SPREAD:
        text = f"spread {_span('s', a, a_step, count)}"
    elif code in (TAKE, TAKE_SHARED):
        items = _rows("s" if code == TAKE_SHARED else space, tables[a : a + count])
        text = f"take item {space}[{c}] of {b_step}, the first being {items}"
    elif code == MATMUL:
        more = f" and {count - 1} more" if count > 1 else ""
        text = (
            f"matmul {c_step}×{b_step} at s[{a}] by {_rows(space, tables[b : b + b_step])}{more}, "
            f"plus {_rows('s', tables[c : c + c_step])}"
        )
        count *= c_step
    else:
        more = " and so on" if count > 1 else ""
        text = f"{plan.graph.ops[code]} {_rows(space, tables[a : a + a_step])}{more}"
    return f"{_span(space, out, 1, count)} = {text}"


def _span(space: str, start: int, step: int, count: int) -> str:
    if count == 1 or step == 0:
        return f"{space}[{start}]"
    return f"{space}[{start}:{start + step * count}{'' if step == 1 else f':{step}'}]"


def _rows(space: str, rows: Array) -> str:
    if len(rows) > 1 and (rows[1:] == rows[:-1] + 1).all():
        return _span(space, rows[0], 1, len(rows))
    return f"{space}[{', '.join(map(str, rows[:6]))}{', ...' if len(rows) > 6 else ''}]"
