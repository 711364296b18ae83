"""Which new rows the data can speak of, when the design has dropped columns."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...data.design.design import Design
from ...data.design.replay import Replayer
from ...support.arrays import Floats

_TOLERANCE = 1e-5  # This is well above the tolerance at which columns are dropped.


def is_inestimable(design: Design, data: object) -> NDArray[np.bool_]:
    """Finds the rows where a dropped column does not follow the kept ones as it did in the fit."""
    coding = replace(design.coding, fixed=replace(design.coding.fixed, omitted=()))
    # Thresholds stand in for the first column, which therefore counts as kept.
    dropped = list(design.coding.fixed.omitted[design.family.has_thresholds :])

    def split(rows: object) -> tuple[Floats, Floats]:
        whole = Replayer(design.formula, design.family, coding, design.frame, rows).fixed_matrix()
        return np.delete(whole, dropped, axis=1), whole[:, dropped]

    (kept, lost), (new_kept, new_lost) = split(design.frame), split(data)
    sizes = np.abs(kept).max(axis=0)
    relation = np.linalg.lstsq(kept / sizes, lost)[0]
    scale = np.abs(lost).max(axis=0) + np.abs(new_lost)
    gap = np.abs(new_lost - new_kept / sizes @ relation)
    return np.asarray((gap > _TOLERANCE * scale).any(axis=1))
