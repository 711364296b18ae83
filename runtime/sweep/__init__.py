"""The elimination in numpy: it packs the programs' sums, runs the pilot and draws group effects."""

from .elimination import Elimination, block_factor, eliminate, eliminate_draws, eliminate_sums
from .reduction import Layout, Reduction, reduce_rows, whole_cross_product
from .stacks import cholesky

__all__ = [
    "Elimination",
    "Layout",
    "Reduction",
    "block_factor",
    "cholesky",
    "eliminate",
    "eliminate_draws",
    "eliminate_sums",
    "reduce_rows",
    "whole_cross_product",
]
