"""The compiler: scalar code for one example in, native speed over a batch out.

trace.py     runs the function on placeholders, records what it built, and writes a Graph
simplify.py  rewrites the Graph, in passes that each keep its results (more are in sums.py)
group.py     gathers teams of equal ops (teams.py) into the instructions of a Plan (plan.py)
machine.py   gives a Plan its memory, and batch.py runs it on the interpreter in native/
program.py   is what users call, and update.py is the same for optimisers
"""

from . import sources
from .program import Program, compile
from .update import Update

__all__ = ["Program", "Update", "compile", "sources"]
