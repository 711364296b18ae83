"""Linear algebra on stacks of small matrices, held as (rows, columns, ...).

With the stack's axes last, every operation is a long vector operation. numpy's own stacked
routines call LAPACK once per matrix, which is ten times slower at these sizes.
"""

import numpy as np

from ..support.arrays import Floats


def multiply(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ab...,bc...->ac...", left, right))


def transpose(stack: Floats) -> Floats:
    return stack.swapaxes(0, 1)


def cholesky(stack: Floats, plus: float = 0) -> Floats:
    """Factors stack + plus * I as LL'. A pivot that rounding has destroyed is kept positive."""
    factor = np.zeros_like(stack)
    for a in range(len(stack)):
        rest = stack[a:, a] - np.einsum("rb...,b...->r...", factor[a:, :a], factor[a, :a])
        least = 1e-15 * np.abs(stack[a, a]) + (plus or 1e-300)
        factor[a, a] = np.sqrt(np.maximum(rest[0] + plus, least))
        factor[a + 1 :, a] = rest[1:] / factor[a, a]
    return factor


def solve(lower: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Solves lower @ x = right, or the same with lower transposed."""
    if transposed:
        return solve(transpose(lower)[::-1, ::-1], right[::-1])[::-1]
    solution = np.empty((*right.shape[:2], *np.broadcast_shapes(lower.shape[2:], right.shape[2:])))
    for a in range(len(lower)):
        known = np.einsum("b...,bc...->c...", lower[a, :a], solution[:a]) if a else 0
        np.divide(right[a] - known, lower[a, a], out=solution[a])
    return solution
