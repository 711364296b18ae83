"""The value of each data item that a program declares, found by its role."""

from functools import cached_property
from typing import Any, assert_never

import numpy as np

from lmer2stan.transpiler import (
    Compiled,
    Global,
    ModelData,
    NestData,
    PilotData,
    Plan,
    RangeData,
    RowData,
    tree,
)

from ...maths.elimination.reduction import Reduction
from ...maths.stacks import cholesky
from ..pilot.averaging import averaged
from ..pilot.following import Following
from ..pilot.rounds import Pilot
from ..pilot.sd_map import SdMap
from ..pilot.sharing import Sums, narrowed_sums
from ..problem.problem import Problem
from ..problem.reducing import whole_cross_product
from .constants import lost_log_likelihood, prior_log_determinant, prior_log_mass
from .nests import NestPacker
from .reduced_rows import rows_for


def pack(compiled: Compiled, problem: Problem, pilot: Pilot | None) -> dict[str, Any]:
    """The direct form needs no pilot."""
    packer = _Packer(compiled.plan, problem, pilot)
    values = ((item, packer.value(item)) for item in compiled.data)
    return {item.name: np.ravel(x)[0].item() if tree.is_scalar(item) else x for item, x in values}


class _Packer:
    def __init__(self, plan: Plan, problem: Problem, pilot: Pilot | None) -> None:
        self.plan, self.problem, self._pilot = plan, problem, pilot
        self.rows = rows_for(plan, problem, pilot)

    def value(self, item: Global) -> Any:
        match item.role:
            case None:
                return self.problem.value(item)
            case RowData():
                return self.rows.value(item, item.role)
            case RangeData():
                return self.rows.of_ranges(item.owner, item.role)
            case ModelData():
                return self._from_model(item.owner, item.role)
            case PilotData():
                return self._from_pilot(item.owner, item.role)
            case NestData():
                return self.nests[item.owner].value(item.owner, item.role)
        raise TypeError(f"{item.name} is a parameter.")

    def _from_model(self, owner: str, role: ModelData) -> Any:
        problem = self.problem
        match role:
            case ModelData.N_OBSERVATIONS:
                return problem.n_rows
            case ModelData.N_COEFFICIENTS:
                return len(problem.model.coefficients)
            case ModelData.N_LEVELS:
                return len(problem.terms[owner].levels)
            case ModelData.WIDTH:
                return problem.terms[owner].term.width
            case ModelData.BASIS:
                return problem.terms[owner].basis
            case ModelData.COLUMN_MEANS:
                return problem.mean_X
            case ModelData.PRIOR_ROWS:
                return problem.default_prior.rows
            case ModelData.PRIOR_CENTRE:
                return problem.default_prior.centre
            case ModelData.PRIOR_LOG_DETERMINANT:
                return prior_log_determinant(problem)
            case ModelData.PRIOR_LOG_MASS:
                return prior_log_mass(problem)
            case ModelData.LOST_LOG_LIKELIHOOD:
                return lost_log_likelihood(problem, self.plan, self.rows)
            case ModelData.THRESHOLD_SPACING:
                return problem.threshold_spacing
            case ModelData.DRAW_EFFECTS:
                return 1
            case _:
                assert_never(role)

    def _from_pilot(self, owner: str, role: PilotData) -> Any:
        problem, pilot, size = self.problem, self.pilot, len(self.sums.prior_cross)
        match role:
            case PilotData.SD_MAP_SCALE:
                return SdMap.of(problem.terms[owner], pilot.terms[owner]).scale
            case PilotData.SD_MAP_WIDTH:
                return SdMap.of(problem.terms[owner], pilot.terms[owner]).width
            case PilotData.REFERENCE_BETA:
                return pilot.reference
            case PilotData.TO_BETA:
                return problem.to_beta
            case PilotData.BETA_LOG_DETERMINANT:
                if self.plan.coefficients != "following":
                    return np.linalg.slogdet(problem.to_beta).logabsdet
                both = np.hstack([self.following.factor, self.following.by_bounded()])
                return np.linalg.slogdet(both).logabsdet
            case PilotData.WHOLE_CROSS:
                return whole_cross_product(problem, pilot.weights, pilot.y)
            case PilotData.PRIOR_CROSS:
                return self.sums.prior_cross
            case PilotData.PILOT_FACTOR:
                return pilot.factor
            case PilotData.N_TRIANGLE:
                return size * (size + 1) // 2
            case PilotData.TRIANGLE:
                places = np.zeros((size, size), dtype=int)
                places[np.tril_indices(size)] = np.arange(size * (size + 1) // 2) + 1
                return np.maximum(places, places.T).ravel()
            case PilotData.N_SHARED:
                return size - 1 - len(problem.bounded)
            case PilotData.FACTOR_WITHOUT_EFFECTS:
                return cholesky(self.nests[owner].reduction.whole_cross + self.sums.prior_cross)
            case PilotData.BETA_CENTRE:
                return self.following.centre()
            case PilotData.BETA_FACTOR:
                return self.following.factor
            case PilotData.BETA_BY_BOUNDED:
                return self.following.by_bounded()
            case PilotData.BETA_BY_EFFECTS:
                return self.following.by_effects(problem.terms[owner])
            case _:
                assert_never(role)

    @property
    def pilot(self) -> Pilot:
        assert self._pilot is not None, "Only a fast form asks for it."
        return self._pilot

    @cached_property
    def following(self) -> Following:
        return Following(self.problem, self.pilot, self._reductions(is_integrated=True))

    @cached_property
    def sums(self) -> Sums:
        if self.plan.coefficients == "following":
            return narrowed_sums(self.problem, self.pilot, self._reductions(is_integrated=False))
        return Sums(self.pilot.reductions, self.pilot.prior_cross)

    @cached_property
    def nests(self) -> dict[str, NestPacker]:
        """Each block's stem leads to the packer of its nest."""
        found: dict[str, NestPacker] = {}
        for nest, reduction in zip(self.plan.nests, self.sums.reductions, strict=True):
            sums = averaged(reduction, self.pilot) if nest.treatment == "averaged" else reduction
            packer = NestPacker(self.problem, nest, sums)
            found |= {block.stem: packer for block in nest.blocks}
        return found

    def _reductions(self, is_integrated: bool) -> list[Reduction]:
        pairs = zip(self.plan.nests, self.pilot.reductions, strict=True)
        return [r for nest, r in pairs if (nest.treatment == "integrated") == is_integrated]
