"""Cost and scale: what must hold whatever the peers do. Each figure comes from a fresh process."""

import os
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import autograd as ag
import nn
import viz

from . import graphs
from .contest import LEARNING_RATE, OURS, Contestant, Workload
from .tables import duration, megabytes, times
from .timing import in_fresh_process, peak_memory, race, timed
from .workloads import WORKLOADS

CHAINS = 100_000, 1_000_000  # ops


class Finding(NamedTuple):
    what: str
    measured: str
    limit: str
    holds: bool | None  # None if the limit is a peer's figure, and no peer ran


def time_script(setup: str, statement: str, **environment: str) -> tuple[float, str]:
    """The seconds that `statement` takes in a new interpreter, and all that it prints."""
    clock = "time.perf_counter()"
    script = f"import time\n{setup}\nstart = {clock}\n{statement}\nprint({clock} - start)"
    output = subprocess.check_output(
        [sys.executable, "-u", "-c", script],
        stderr=subprocess.STDOUT,
        cwd=Path(__file__).parent.parent,
        env=os.environ | environment,
        text=True,
    )
    printed, _, seconds = output.strip().rpartition("\n")
    return float(seconds), printed


def alternating(rounds: int, *measures: Callable[[], float]) -> list[float]:
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def imports(rounds: int, with_peers: bool) -> Iterator[Finding]:
    ours, numpy = alternating(
        rounds,
        lambda: time_script("", "import autograd, nn, viz")[0],
        lambda: time_script("", "import numpy")[0],
    )
    measured = f"{duration(ours)}, {times(ours / numpy)} NumPy's {duration(numpy)}"
    yield Finding("`import autograd, nn, viz`", measured, "2× `import numpy`", ours <= 2 * numpy)


def traced_bytes(call: Callable[[], Any]) -> tuple[int, int, Any]:
    """The bytes that `call` leaves allocated, the most that it held at once, and its result."""
    tracemalloc.start()
    result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return kept, peak, result


def bytes_per_node(kind: str, count: int = 100_000) -> float:
    def grow() -> ag.Value:
        x = y = ag.Value(0.5)
        for _ in range(count):
            y = y.sin() if kind == "unary" else y + x
        y.backward()  # which gives each node a float of its own for its gradient
        return y

    return traced_bytes(grow)[0] / count


def node_memory(rounds: int, with_peers: bool) -> Iterator[Finding]:
    for kind in "unary", "binary":
        size = in_fresh_process(bytes_per_node, kind)
        what = f"Eager memory of a {kind} node, after backward"
        yield Finding(what, f"{size:.0f} bytes", "220 bytes", size <= 220)


def run_chain(ops: int) -> float:
    return timed(lambda: graphs.chain(ops)[0].backward())[0]


def race_chains(rounds: int) -> list[float]:
    chains = [Contestant(partial(run_chain, ops)) for ops in CHAINS]
    return race(chains, rounds)


def long_chain(rounds: int, with_peers: bool) -> Iterator[Finding]:
    """Timed like a workload, in a loop. Full collections weigh more in a process's first chain."""
    short, long = in_fresh_process(race_chains, rounds)
    firsts = alternating(rounds, *(partial(in_fresh_process, run_chain, ops) for ops in CHAINS))
    yield Finding(
        "Eager chain of 1,000,000 ops, forward and backward",
        f"{duration(long)}, {times(long / short)} the {duration(short)} of 100,000 "
        f"({times(firsts[1] / firsts[0])} for a process's first chain)",
        "15×",
        long <= 15 * short,
    )


def first_compile(rounds: int, with_peers: bool) -> Iterator[Finding]:
    setup = "from benchmarks.workloads import MOONS\nfrom benchmarks.in_glassgrad import build"
    with tempfile.TemporaryDirectory() as empty:
        first_step = partial(time_script, setup, "build(MOONS).step()", NUMBA_CACHE_DIR=empty)
        cold, printed = first_step()
        (warm,) = alternating(rounds, lambda: first_step()[0])
    announced = "once" in printed
    yield Finding(
        "First compiled step ever, with an empty cache",
        f"{duration(cold)}, {'with' if announced else 'without'} the line",
        "15 s, with a line saying that it happens once",
        cold <= 15 and announced,
    )
    yield Finding("First compiled step of a later process", duration(warm), "1 s", warm <= 1)


def first_call(workload: Workload, library: str) -> float:
    return timed(workload.build(library).step)[0]


def tracing(rounds: int, with_peers: bool) -> Iterator[Finding]:
    for name, workload in WORKLOADS.items():
        if "JAX" in workload.peers:
            libraries = (OURS, "JAX") if with_peers else (OURS,)
            measures = (partial(in_fresh_process, first_call, workload, each) for each in libraries)
            ours, *peers = alternating(rounds, *measures)
            limit, holds = "JAX's compile", None
            for jax in peers:
                limit, holds = f"{limit}, {duration(jax)}", ours <= jax
            yield Finding(f"Tracing {name}", duration(ours), limit, holds)


def step_huge_model() -> tuple[float, int]:
    def build_and_step() -> None:
        model = nn.MLP(784, [2000] * 5 + [10], seed=0)
        optimizer = nn.SGD(model.parameters(), lr=LEARNING_RATE)
        program = ag.compile(lambda x, y: nn.cross_entropy(model(x), y))
        rng = np.random.default_rng(0)
        optimizer.zero_grad()
        program.backward(rng.normal(size=(64, 784)), rng.integers(10, size=64))
        optimizer.step()

    return timed(build_and_step)[0], peak_memory()


def huge_model(rounds: int, with_peers: bool) -> Iterator[Finding]:
    seconds, memory = in_fresh_process(step_huge_model)
    yield Finding(
        "`MLP(784, [2000] * 5 + [10])` built, traced and stepped once on 64 examples",
        f"{duration(seconds)}, {megabytes(memory)}",
        "10 s and 2 GB",
        seconds <= 10 and memory <= 2e9,
    )


def predict_overhead(rows: int) -> int:
    model = nn.MLP(20, [64, 64, 3], seed=0)
    X = np.random.default_rng(0).normal(size=(rows, 20))
    nn.predict(model, X[:10])  # loads the kernel
    _, peak, predictions = traced_bytes(lambda: nn.predict(model, X))
    return peak - int(predictions.nbytes)


def many_rows(rounds: int, with_peers: bool) -> Iterator[Finding]:
    few, many = (in_fresh_process(predict_overhead, rows) for rows in (100_000, 1_000_000))
    yield Finding(
        "`predict` on 1,000,000 rows: memory beyond input and output",
        f"{megabytes(many)}; {megabytes(few)} on 100,000",
        "does not grow",
        many - few < 450_000,  # half a byte for each extra row
    )


LARGE_GRAPHS = {
    "a chain of 100,000 ops": partial(graphs.chain, 100_000),
    "2-16-16-2 on 1,500 examples (100,000 nodes)": partial(graphs.batch_loss, 2, [16, 16, 2], 1500),
}


def show(picture: str, root: ag.Value) -> str:
    """The finished SVG of `viz.draw`, or the HTML of `viz.replay`."""
    return viz.draw(root).svg if picture == "draw" else viz.replay(root).html


def picture_cost(picture: str, graph: str) -> tuple[float, int]:
    root, _ = LARGE_GRAPHS[graph]()
    root.backward()
    seconds, text = timed(partial(show, picture, root))
    return seconds, len(text.encode())


def large_picture(picture: str, rounds: int, with_peers: bool) -> Iterator[Finding]:
    for graph in LARGE_GRAPHS:
        seconds, size = in_fresh_process(picture_cost, picture, graph)
        measured = f"{duration(seconds)}, {megabytes(size)}"
        holds = seconds <= 3 and size <= 5e6
        yield Finding(f"`{picture}` of {graph}", measured, "3 s and 5 MB", holds)


COSTS: dict[str, Callable[[int, bool], Iterator[Finding]]] = {
    "import": imports,
    "memory": node_memory,
    "chain": long_chain,
    "compile": first_compile,
    "tracing": tracing,
    "huge": huge_model,
    "predict": many_rows,
    "draw": partial(large_picture, "draw"),
    "replay": partial(large_picture, "replay"),
}
