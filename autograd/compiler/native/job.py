"""What Python hands to the interpreter: a task, and a record that says where everything is."""

from typing import Any

from numba import types

from ..plan import FIELDS
from .pointers import INT32S, INT64S, Struct

# A task is a sum of these. With neither FOR_WEIGHTS nor FOR_INPUTS it is a forward pass.
FOR_WEIGHTS = 1
FOR_INPUTS = 2
CAREFUL = 4  # let zeros win in matrix products too
# The steps, in order:
LOAD = 8  # copy the weights into the first stage
SETUP = 16  # run the first stage
EXAMPLES = 32  # run the second stage
MERGE = 64  # move the other threads' gradients to the first's, the totals
UNWIND = 128  # go back through the first stage
CHECK = 256  # stop here if a gradient is nan
COMMIT = 512  # move the totals to each `.grad`

PAGE, PICKED = 64, -1  # rows in a page of the totals, and the mark of one (see weights.py)

FLOAT_ARRAYS = (
    "shared",
    "shared_adjoints",
    "totals",
    "rows",
    "adjoints",
    "scratch",
    "staged",
    "results",
)
INTEGER_ARRAYS = ("tables", "outputs", "counting", "examples", "failure", "pages")
INTEGERS = (
    "code", "storages", "gemm", "gemv",  # addresses
    "shared_steps", "steps", "output_count", "storage_count", "weight_count", "shared_size",
    "input_count", "input_rows", "draw_count", "row_count", "tile", "scratch_size",
)  # fmt: skip
DISTANCE_ARRAYS = ("shifts", "unstaged")  # in floats, to arrays that belong to others
JOB = FLOAT_ARRAYS + INTEGER_ARRAYS + INTEGERS + DISTANCE_ARRAYS

INSTRUCTION = Struct("Instruction", dict.fromkeys(FIELDS, types.int64), 4)
_STORAGE_FIELDS = "data", "grad", "start", "stop", "cell_bytes", "in_place"
STORAGE = Struct("Storage", dict.fromkeys(_STORAGE_FIELDS, types.int64), 8)
INSTRUCTION_BYTES, STORAGE_BYTES = INSTRUCTION.size, STORAGE.size


def job_type(number: Any) -> Struct:
    fields = dict.fromkeys(FLOAT_ARRAYS, types.CPointer(number))
    fields |= dict.fromkeys(INTEGER_ARRAYS, INT32S) | dict.fromkeys(INTEGERS, types.int64)
    return Struct(f"Job[{number}]", fields | dict.fromkeys(DISTANCE_ARRAYS, INT64S), 8)
