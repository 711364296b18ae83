"""The response on the scale of the model's predictions."""

import numpy as np

from ..data.design.design import Design
from ..support.arrays import Floats


def observed_response(design: Design) -> Floats:
    if design.category_scores is None:
        return design.response.copy()
    return np.array(design.category_scores)[design.response.astype(np.intp)]
