"""Refuses data that leave nothing to fit, or that floating point cannot carry."""

import numpy as np

from lmer2stan.grammar import DataError
from lmer2stan.transpiler import IDENTITY, Support

from ...data.design.blocks import refuse_unfit_terms
from ...data.design.design import Design
from ...support.arrays import Floats

_LARGEST = 1e60  # Squares of ratios of such numbers stay finite.
_LARGEST_LOG_OFFSET = 100


def refuse_degenerate(design: Design) -> None:
    refuse_unfit_terms(design.random)
    name, family, y = design.formula.response_name, design.family, design.response
    _refuse_extreme(name, y)
    for frame in (design.X, *(block.Z for block in design.random)):
        for column, values in zip(frame.columns, frame.to_numpy(dtype=float).T, strict=True):
            _refuse_extreme(column, values)
    for what, given in (
        ("The weight", design.precisions),
        ("The weight", design.frequencies),
        ("The standard error", design.terms.se),
    ):
        if given is not None:
            _refuse_extreme(what, given)

    is_continuous = not family.support.is_discrete
    share = y if design.trials is None else y / np.maximum(design.trials, 1)
    is_ordinary = ~np.isin(y, family.point_masses)
    share, points = share[is_ordinary], " or ".join(map(str, family.point_masses))
    if not len(share):
        raise DataError(f"{name} is {points} in every row, so there is nothing to fit.")
    if (is_continuous or not family.link.has_unit_scale) and np.ptp(share) == 0:
        where = f"every row in which it is not {points}" if points else "every row"
        raise DataError(f"{name} is {share[0]:g} in {where}, so there is nothing to fit.")
    is_noise_known = design.formula.additions.replaces_sigma
    if is_continuous and design.X.shape[1] == len(y) and not is_noise_known:
        raise DataError(
            f"With as many fixed effects as rows ({len(y)}), the model fits {name} exactly and "
            "nothing is left to estimate the noise from. Use fewer predictors."
        )
    if family.support is Support.REAL and family.link is not IDENTITY:
        mean = min(y.mean(), np.average(y, weights=design.weights))
        if mean <= 0:
            raise DataError(
                f"The mean of {name} is {mean:g}, but the {family.link} link needs a positive one."
            )
    if design.offset is not None:
        _refuse_offset(design, design.offset)


def _refuse_extreme(name: str, values: Floats) -> None:
    size = max(values.max(), -values.min())
    if size != 0 and not 1 / _LARGEST < size < _LARGEST:
        raise DataError(f"{name} is too large or too small to compute with. Change its unit.")


def _refuse_offset(design: Design, offset: Floats) -> None:
    family = design.family
    _refuse_extreme("The offset", offset)
    if family.link.has_unit_scale and (size := np.abs(offset).max()) > _LARGEST_LOG_OFFSET:
        raise DataError(
            f"The offset reaches {size:g}, but it is added on the {family.link} scale. For an "
            "exposure, write offset(log(exposure))."
        )
    if family.link is IDENTITY and design.trials is None:
        y = np.log(design.response) if family.logs_response else design.response
        if np.ptp(y - offset) == 0:
            raise DataError("The response differs from the offset by a constant: nothing is left.")
