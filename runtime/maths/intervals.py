"""Means, sds and central intervals of draws."""

from numbers import Real

import numpy as np

from lmer2stan.grammar import OptionError

from ..support.arrays import Floats

ESTIMATES = ["mean", "sd", "lower", "upper"]


def tail_probability(prob: float) -> float:
    if not isinstance(prob, Real) or not 0 < prob < 1:
        raise OptionError(f"prob must lie between 0 and 1, such as 0.95, not at {prob!r}.")
    return (1 - prob) / 2


def summarise(draws: Floats, prob: float) -> dict[str, Floats]:
    """`draws` is (draws, ...). It is fastest if each parameter's draws lie together in memory."""
    n_draws = len(draws)
    position = tail_probability(prob) * (n_draws - 1)
    near, share = int(position), position % 1
    far = min(near + 1, n_draws - 1)
    values = np.moveaxis(draws, 0, -1).copy()
    lowest, highest = _sorted_tails(values, far + 1)
    lower, upper = ((1 - share) * x[..., near] + share * x[..., far] for x in (lowest, highest))
    values -= draws[0, ..., None]  # Then the sums do not cancel, and a constant's sd is 0.
    total, squares = values.sum(axis=-1), np.vecdot(values, values)
    sd = np.sqrt(np.maximum(squares - total**2 / n_draws, 0) / max(n_draws - 1, 1))
    return dict(zip(ESTIMATES, (draws[0] + total / n_draws, sd, lower, upper), strict=True))


def _sorted_tails(values: Floats, count: int) -> tuple[Floats, Floats]:
    """Returns each end of the last axis, from the outside in. It reorders `values`."""
    # numpy vectorises a partition at one place, but not at two.
    values.partition(count - 1)
    lowest = np.sort(values[..., :count])
    values.partition(-count)
    return lowest, np.sort(values[..., -count:])[..., ::-1]
