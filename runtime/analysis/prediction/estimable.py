"""Which new rows the data can speak of, when the design has dropped columns."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...data.design.design import Design
from ...data.design.matrices import column_feeds
from ...data.design.replay import Replayer

_TOLERANCE = 1e-5  # This is well above the tolerance at which columns are dropped.


def is_inestimable(design: Design, data: object, only: str | None = None) -> NDArray[np.bool_]:
    """Finds the rows where a dropped column does not follow the kept ones as it did in the fit.

    Each predictor is judged by its own columns. `only` names the one that matters.
    """
    coding = replace(design.coding, fixed=replace(design.coding.fixed, omitted=()))
    feeds = np.array(column_feeds(coding.fixed))
    # Thresholds stand in for the first column, which therefore counts as kept.
    dropped = design.coding.fixed.omitted[design.family.has_thresholds :]
    is_lost = np.isin(np.arange(len(feeds)), dropped)
    old, new = (
        Replayer(design.formula, design.family, coding, design.frame, rows).fixed_matrix()
        for rows in (design.frame, data)
    )
    is_bad = np.zeros(len(new), dtype=bool)
    for name in (name for name in set(feeds[is_lost]) if only in (None, name)):
        kept, lost = (feeds == name) & ~is_lost, (feeds == name) & is_lost
        sizes = np.abs(old[:, kept]).max(axis=0)
        relation = np.linalg.lstsq(old[:, kept] / sizes, old[:, lost])[0]
        scale = np.abs(old[:, lost]).max(axis=0) + np.abs(new[:, lost])
        gap = np.abs(new[:, lost] - new[:, kept] / sizes @ relation)
        is_bad |= (gap > _TOLERANCE * scale).any(axis=1)
    return is_bad
