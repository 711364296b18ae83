"""The value of each data item that a program declares, found by its role."""

from typing import Any

import numpy as np

from lmer2stan.transpiler import Compiled, Plan, Source

from ..arrays import Indices
from ..pilot import Following, Pilot, SoftMap, Sums, averaged, narrowed_sums, threshold_spacing
from ..problem import Problem
from ..sweep import cholesky, whole_cross_product
from .chains import ChainPacker
from .repeats import distinct_rows
from .rows import Rows, rows_for


def pack(compiled: Compiled, problem: Problem, pilot: Pilot | None) -> dict[str, Any]:
    rows = rows_for(compiled.plan, problem, pilot)
    distinct = distinct_rows(problem) if compiled.plan.rows == "repeated" else None
    from_pilot = None if pilot is None else _PilotPacker(compiled.plan, problem, pilot)
    packed = {}
    for name, source in compiled.data.items():
        value = _from_rows(source, rows, problem, distinct)
        if value is None:
            value = _from_model(source, problem)
        if value is None:
            assert from_pilot is not None, "the direct form needs only the design"
            value = from_pilot.value(source)
        packed[name] = np.ravel(value)[0].item() if source.is_scalar else value
    return packed


def _from_rows(
    source: Source, rows: Rows, problem: Problem, distinct: tuple[Indices, Indices] | None
) -> Any:
    design = problem.design
    match source.role:
        case "response" if design.family.support not in ("real", "positive"):
            return rows.response.astype(int) + bool(design.categories)
        case "trials":
            return np.asarray(rows.trials).astype(int)
        case "level":
            return rows.level[source.owner] + 1
        case "n_distinct_rows" if distinct:
            return len(distinct[0])
        case "distinct_rows" if distinct:
            return rows.X[distinct[0]]
        case "row_of_X" if distinct:
            return distinct[1] + 1
    return {
        "n_rows": len(rows.response),
        "n_observations": problem.n_rows,
        "response": rows.response,
        "X": rows.X,
        "Z": rows.Z.get(source.owner),
        "wide_Z": rows.wide_Z.get(source.owner),
        "weights": design.weights,
        "offset": rows.offset,
    }.get(source.role)


def _from_model(source: Source, problem: Problem) -> Any:
    if source.numbers:
        return np.array(source.numbers, dtype=float)
    if term := problem.terms.get(source.owner):
        sizes = {"n_levels": len(term.levels), "width": term.term.width}
        return {**sizes, "basis": term.basis, "scale": term.sd_scales}.get(source.role)
    if source.role == "spacing":
        return threshold_spacing(problem)
    design, scales, (rows, centre, sd) = problem.design, problem.scales, problem.default_prior
    return {
        "n_coefficients": design.X.shape[1],
        "n_categories": len(design.categories or ()),
        "prior_rows": rows,
        "prior_centre": centre,
        "prior_sd": sd,
        "mean_X": problem.mean_X,
        "unit": scales.group_scale,
        "residual_scale": scales.residual_scale,
        "mean_y": scales.mean_y,
        "threshold_centre": scales.threshold_centres,
        "draw_effects": 1,
    }.get(source.role)


class _PilotPacker:
    def __init__(self, plan: Plan, problem: Problem, pilot: Pilot) -> None:
        self.problem, self.pilot = problem, pilot
        self.sums = Sums(pilot.reductions, pilot.prior_cross)
        if plan.root == "following":
            pairs = list(zip(plan.chains, pilot.reductions, strict=True))
            integrated = [r for chain, r in pairs if chain.treatment == "integrated"]
            sampled = [r for chain, r in pairs if chain.treatment != "integrated"]
            self.following = Following(problem, pilot, integrated)
            self.sums = narrowed_sums(problem, pilot, sampled)
        self.chains: dict[str, ChainPacker] = {}
        for chain, reduction in zip(plan.chains, self.sums.reductions, strict=True):
            sums = averaged(reduction, pilot) if chain.treatment == "averaged" else reduction
            stems = [block.stem for block in chain.blocks]
            self.chains |= dict.fromkeys(stems, ChainPacker(chain, sums))

    def value(self, source: Source) -> Any:
        problem, pilot, size = self.problem, self.pilot, len(self.sums.prior_cross)
        match source.role:
            case "whole_cross":
                return whole_cross_product(problem, pilot.weights, pilot.y)
            case "whole_root":
                whole = self.chains[source.owner].reduction.whole_cross
                return cholesky(whole + self.sums.prior_cross)
            case "knee" | "bend":
                soft = SoftMap.of(problem.terms[source.owner], pilot.terms[source.owner])
                return soft.knee if source.role == "knee" else soft.bend
            case "pull":
                return self.following.pull(problem.terms[source.owner])
            case "centre":
                return self.following.centre()
            case "spread":
                return self.following.spread
            case "follows":
                return self.following.follows()
            case "triangle":
                places = np.zeros((size, size), dtype=int)
                places[np.tril_indices(size)] = np.arange(size * (size + 1) // 2) + 1
                return np.maximum(places, places.T).ravel()
        if source.owner:
            return self.chains[source.owner].value(source)
        return {
            "n_shared": size - 1 - len(problem.held),
            "n_triangle": size * (size + 1) // 2,
            "anchor": pilot.anchor,
            "to_beta": problem.to_beta,
            "prior_cross": self.sums.prior_cross,
            "pilot_root": pilot.root,
        }[source.role]
