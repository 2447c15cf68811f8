"""Matrix products, forward and backward.

BLAS wants its operands laid out evenly, while the vectors of a convolution or a recurrent step
are rows from all over a tile. So `product` reads them in place, through tables of row numbers.
With a single example the vectors are small enough to copy, and the forward product is BLAS's.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ..plan import PADDING
from .compiling import jit
from .emit import INT32, VECTOR_REGISTERS, Index, Variable
from .job import CAREFUL
from .maths import Maths, kernel
from .pointers import at
from .reductions import add_total, fill

ONTO_BIASES = -1


@kernel
def _product(m: Maths, *arguments: Index) -> None:
    c, c_rows, c_step, a, a_step, a_depth_step, a_slab_step, b, b_rows, b_step, *rest = arguments
    height, slabs, depth, width, numbers, biases, mode = rest

    def block(top: Index, rows: int, left: Index, vectors: int, zero_wins: bool = False) -> None:
        """A block of C that fits in registers, so that each load feeds several multiplies."""
        totals = [[Variable(m, 0.0) for _ in range(vectors)] for _ in range(rows)]
        for slab in m.loop(0, slabs):
            corner, table = a + top * a_step + slab * a_slab_step, b_rows + slab * depth
            for k in m.loop(0, depth):
                row = b + table[k] * b_step + left
                right = [m.load(row + j * m.width) for j in range(vectors)]
                for i in range(rows):
                    factor = m.broadcast(corner + a_step * i + k * a_depth_step)
                    for total, other in zip(totals[i], right, strict=True):
                        if zero_wins:
                            total.set(total.get() + m.times(factor, other))
                        else:
                            total.set(m.multiply_add(factor, other, total.get()))
        for onto_biases in (False, True):
            with m.when(mode.compare("==" if onto_biases else "!=", ONTO_BIASES)):
                for i in range(rows):
                    row = c + c_rows[top + i] * c_step + left
                    for j, total in enumerate(totals[i]):
                        if onto_biases:
                            base = m.broadcast(numbers + biases[top + i])
                        else:
                            base = m.load(row + j * m.width)
                        m.store(row + j * m.width, base + total.get())

    with m.when(mode.compare("==", CAREFUL)):
        for top in m.loop(0, height):
            for left in m.loop(0, width, m.width):
                block(top, 1, left, 1, zero_wins=True)
    with m.when(mode.compare("!=", CAREFUL)):
        pairs = (width + (m.width - 1)) & (-2 * m.width)
        done: Index | int = 0
        for rows in (8, 4, 2, 1) if VECTOR_REGISTERS == 32 else (4, 2, 1):
            for top in m.loop(done, height & -rows, rows):
                for left in m.loop(0, pairs, 2 * m.width):
                    block(top, rows, left, 2)
                with m.when(pairs.compare("<", width)):
                    block(top, rows, pairs, 1)
            done = height & -rows


@jit
def product(c: Any, a: Any, b: Any, sizes: Any, biases: Any, mode: int) -> None:
    """C += A B, or with the mode ONTO_BIASES, C = A B + biases. In mode CAREFUL zeros win.

    `sizes` is (height, slabs, depth of a slab, width); the width is rounded up to vectors.
    `c` and `b` are (start, table, step): row i begins at start + table[i] × step.
    `a` is (start, and the steps between rows, between columns, and between slabs of columns).
    `biases` is (start, table).
    """
    _product(*(c + a + b + sizes + biases + (mode,)))


@kernel
def _transpose(m: Maths, target: Index, step: Index, source: Index, *rest: Index) -> None:
    table, source_step, height, width = rest
    for top in m.loop(0, height, m.width):
        starts = [source + table[top + i] * source_step for i in range(m.width)]
        for left in m.loop(0, width, m.width):
            square = [m.load(start + left) for start in starts]
            # Swap ever larger off-diagonal blocks: single floats, pairs, and so on.
            size = 1
            while size < m.width:
                upper = [j - size + m.width if j & size else j for j in range(m.width)]
                lower = [j + m.width if j & size else j + size for j in range(m.width)]
                square = [
                    m.shuffle(square[i & ~size], square[i | size], lower if i & size else upper)
                    for i in range(m.width)
                ]
                size *= 2
            for i, column in enumerate(square):
                m.store(target + (left + i) * step + top, column)


@jit
def transpose(target: Any, step: int, source: Any, height: int, width: int) -> None:
    """Row i of `source` (start, table, step) becomes column i, in whole squares of vectors."""
    _transpose(target, step, source[0], source[1], source[2], height, width)


@kernel
def _blas_forward(m: Maths, out: Index, matrix: Index, vectors: Index, *rest: Index) -> None:
    """out[p, j] += matrix[j] · vectors[p]. Fortran's BLAS takes everything by reference."""
    gemm, gemv, height, width, count, stride, step = rest
    builder = m.builder

    def call(address: Index, *arguments: Any) -> None:
        pointers = []
        for argument in arguments:
            if isinstance(argument, str):
                value = ir.IntType(8)(ord(argument))
            elif isinstance(argument, float):
                value = m.element(argument)
            elif isinstance((value := Index(builder, argument).value).type, ir.PointerType):
                pointers.append(value)
                continue
            else:
                value = builder.trunc(value, INT32)
            pointers.append(cgutils.alloca_once_value(builder, value))
        signature = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(builder.inttoptr(address.value, signature.as_pointer()), pointers)

    with m.when(count.compare("==", 1)):
        call(gemv, "T", width, height, 1.0, matrix, stride, vectors, 1, 1.0, out, 1)
    with m.when(count.compare(">", 1)):
        sizes = height, count, width
        call(gemm, "T", "N", *sizes, 1.0, matrix, stride, vectors, step, 1.0, out, height)


@jit
def _unpack(job: Any, instruction: Any) -> Any:
    width = instruction.b_step
    span = (width + PADDING - 1) & -PADDING  # of each vector's table
    step = span | PADDING  # an odd number of cache lines keeps scratch rows from colliding
    vectors, biases = at(job.tables, instruction.b), at(job.tables, instruction.c)
    return instruction.count, instruction.c_step, width, span, step, vectors, biases


@jit
def _matrix(job: Any, instruction: Any) -> Any:
    return at(job.shared, job.shifts[instruction.d] + instruction.a)


@jit
def _copy_vectors(job: Any, instruction: Any, rows: Any) -> None:
    """With one lane: put the vectors in the scratch area, one a row, padded with zeros."""
    count, _, width, span, step, vectors, _ = _unpack(job, instruction)
    scratch = job.scratch
    for p in range(count):
        for k in range(width):
            scratch[p * step + k] = rows[vectors[p * span + k]]
        for k in range(width, span):
            scratch[p * step + k] = 0


@jit
def forward_matmul(job: Any, instruction: Any, rows: Any, lanes: int) -> None:
    count, height, width, span, step, vectors, biases = _unpack(job, instruction)
    shared, stride = job.shared, instruction.a_step
    matrix, out = _matrix(job, instruction), at(rows, instruction.out * lanes)
    if lanes == 1:
        for p in range(count):
            for j in range(height):
                out[p * height + j] = shared[biases[j]]
        _copy_vectors(job, instruction, rows)
        _blas_forward(
            out, matrix, job.scratch, job.gemm, job.gemv, height, width, count, stride, step
        )
        return
    for p in range(count):
        target = at(out, p * height * lanes), job.counting, lanes
        inputs, sizes = (rows, at(vectors, p * span), lanes), (height, 1, width, lanes)
        product(target, (matrix, stride, 1, 0), inputs, sizes, (shared, biases), ONTO_BIASES)


@jit
def backward_matmul(
    job: Any,
    instruction: Any,
    rows: Any,
    adjoints: Any,
    lanes: int,
    used: int,
    flags: int,
    task: int,
) -> None:
    """`used` is the number of lanes that hold examples."""
    count, height, width, span, step, vectors, biases = _unpack(job, instruction)
    mode, counting, stride = task & CAREFUL, job.counting, instruction.a_step
    matrix, upstream = _matrix(job, instruction), at(adjoints, instruction.out * lanes)
    # A row of this gradient may end inside a vector. The scratch rows are padded with zeros, so
    # all that is added beyond its end is zero.
    gradient = at(job.shared_adjoints, instruction.a), counting, stride
    scratch = job.scratch, counting, step
    unused = job.shared, biases

    # Several vectors at a time, as many as fit in the scratch area.
    together = count if lanes == 1 else max(1, job.scratch_size // (lanes * step))
    for first in range(0, count, together):
        slabs, above = min(together, count - first), at(upstream, first * height * lanes)
        if flags & 4:
            for j in range(height):
                bias = at(job.shared_adjoints, biases[j])
                add_total(bias, at(above, j * lanes), lanes, slabs, height * lanes)
        if flags & 1 and lanes == 1:
            _copy_vectors(job, instruction, rows)
            sizes = height, 1, count, width
            product(gradient, (above, 1, height, 0), scratch, sizes, unused, mode)
        elif flags & 1:
            for p in range(slabs):
                source = rows, at(vectors, (first + p) * span), lanes
                transpose(at(job.scratch, p * used * step), step, source, width, used)
            sizes = height, slabs, used, width
            product(gradient, (above, lanes, 1, height * lanes), scratch, sizes, unused, mode)
        if flags & 2 and lanes == 1:
            fill(job.scratch, count * step, 0.0)
            weights, sizes = (matrix, counting, stride), (count, 1, height, width)
            product(scratch, (above, height, 1, 0), weights, sizes, unused, mode)
            for p in range(count):
                for k in range(width):
                    adjoints[vectors[p * span + k]] += scratch[0][p * step + k]
        elif flags & 2:
            for p in range(slabs):
                inputs = adjoints, at(vectors, (first + p) * span), lanes
                outputs = at(above, p * height * lanes), counting, lanes
                sizes = width, 1, height, lanes
                product(inputs, (matrix, 1, stride, 0), outputs, sizes, unused, mode)
