"""A random term's covariance: its parameters, their priors, and the factor Lambda."""

from dataclasses import dataclass, replace

from ..correlations import OneCorrelation
from ..model import GroupEffects
from ..roles import ModelData, PilotData, Sampled
from ..stan.names import ORTHOGONAL
from ..stan.tree import (
    REAL,
    AddToTarget,
    Constant,
    Expr,
    Global,
    Statement,
    Step,
    call,
    let,
    typed,
)
from ..stan.variables import data, statistic
from .context import Context, Parts
from .parameters import declare, declare_whole, state_prior, state_priors


@dataclass(frozen=True)
class Covariance:
    """An effect is Lambda times standard normals, and then `basis` times that, if there is one."""

    term: GroupEffects
    parts: Parts
    sd: Expr
    factor: Expr | None  # This is Lambda, unless it is diagonal.
    basis: Expr | None

    def entry(self, row: int, column: int) -> Expr | None:
        """An entry of Lambda, counted from 0, unless it is always zero."""
        if self.factor is not None:
            return self.factor[row + 1, column + 1] if column <= row else None
        if row != column:
            return None
        return self.sd if self.term.has_one_sd else self.sd[row + 1]

    def relative_to(self, sigma: Expr, width: Expr, body: list[Statement]) -> "Covariance":
        """The same in units of sigma, as the elimination takes it."""
        name = f"relative_{self.term.stem}"
        if self.factor is not None:
            factor = let(body, typed("matrix", width, width), name, self.factor / sigma)
            return replace(self, factor=factor)
        type_ = REAL if self.term.has_one_sd else typed("vector", width)
        return replace(self, sd=let(body, type_, name, self.sd / sigma))

    def matrix(self, width: Expr) -> Expr:
        if self.factor is not None:
            return self.factor
        if self.term.has_one_sd:
            return self.sd * call("identity_matrix", width)
        return call("diag_matrix", self.sd)

    def effects(self, standard: Expr, n_levels: Expr) -> Expr:
        """Reported effects from standard ones, both with a row per level."""
        if self.factor is not None:
            return standard * (self.factor if self.basis is None else self.basis * self.factor).T
        if self.term.has_one_sd:
            return self.sd * standard
        return call("rep_matrix", self.sd.T, n_levels).times(standard)


def lower_covariance(context: Context, term: GroupEffects) -> Covariance:
    stem = term.stem + ORTHOGONAL if term.is_orthogonalised else term.stem
    body: list[Statement] = []
    sd, parts = _sds(context, term, stem, body)
    label = term.source.label
    if not term.cors:
        step = Step(f"The effects of {label} vary this much between levels.", tuple(body))
        return Covariance(term, parts + Parts(transformed=(step,)), sd, None, None)
    width = context.width(term)
    square = typed("matrix", width, width)
    sampled, root = _correlations(term, stem, width, body)
    value = sd * root if term.has_one_sd else call("diag_pre_multiply", sd, root)
    factor = let(body, square, term.output("Lambda"), value)
    where = ", on orthogonalised columns" if term.is_orthogonalised else ""
    comment = f"Lambda times its transpose is the covariance of {label}{where}."
    reported: list[Statement] = []
    basis = _basis(context, term) if term.is_orthogonalised else None
    if basis is not None:
        Sigma = let(reported, square, f"Sigma_{term.stem}", call("tcrossprod", basis * factor))
        value = call("sqrt", call("diagonal", Sigma))
        sds = let(reported, typed("vector", width), term.output("sd"), value)
        let(reported, square, term.output("cor"), call("quad_form_diag", Sigma, call("inv", sds)))
    elif term.has_correlation_matrix:
        let(reported, square, term.output("cor"), call("tcrossprod", root))
    parts += Parts(
        transformed=(Step(comment, tuple(body)),),
        priors=tuple(state_prior(context, sampled, term.correlation_prior)),
        generated=(Step(f"The summary reports these for {label}.", tuple(reported)),),
    )
    return Covariance(term, parts, sd, factor, basis)


def _basis(context: Context, term: GroupEffects) -> Expr:
    type_ = typed("matrix", context.width(term), context.width(term))
    comment = f"The columns of {term.source.label}, times this, are orthogonal."
    value = call("orthogonal_basis", context.Z(term))
    basis = statistic("basis", type_, comment, value, term.stem, ModelData.BASIS)
    # Each predictor's columns are made orthogonal among themselves, which the runtime does.
    return basis if len(set(term.feeds)) == 1 else replace(basis, home="data")


def _sds(
    context: Context, term: GroupEffects, stem: str, body: list[Statement]
) -> tuple[Expr, Parts]:
    size = None if term.has_one_sd else context.width(term)
    what = f"{'sd' if size is None else 'sds'} of {term.source.label}"
    what += ", on orthogonalised columns" if term.is_orthogonalised else ""
    whole = replace(
        declare(f"sd_{stem}", term.sds[0], Sampled.SD, f"The {what}.", size), owner=term.stem
    )
    jacobians: list[Statement] = []
    sd: Expr
    if context.is_direct or any(source.bounds != (0, None) for source in term.sds):
        sd, elements = declare_whole(body, whole, term.sds)
    else:
        type_, plural = (REAL, "") if size is None else (typed("vector", size), "s")
        comment = f"to_sd{plural} turns this into the {what}."
        free = Global(
            f"unbounded_{term.stem}", "parameters", type_, comment, Sampled.UNBOUNDED_SD, term.stem
        )
        use = f"that to_sd{plural} takes for {term.source.label}."
        scale = data("map_scale", type_, f"The scale {use}", PilotData.SD_MAP_SCALE, term.stem)
        width = data("map_width", REAL, f"The width {use}", PilotData.SD_MAP_WIDTH, term.stem)
        sd = let(body, type_, whole.name, call(f"to_sd{plural}", free, scale, width))
        elements = [sd[k + 1] for k in range(len(term.sds))]
        rest = call("log", scale / width)
        jacobians.append(AddToTarget(call(f"log_slope_of_sd{plural}", free, width)))
        jacobians.append(Constant(rest if size is None else call("sum", rest)))
    priors = state_priors(context, sd, elements, term.sds)
    return sd, Parts(priors=tuple(priors), jacobians=tuple(jacobians))


def _correlations(
    term: GroupEffects, stem: str, width: Expr, body: list[Statement]
) -> tuple[Expr, Expr]:
    """What is sampled, and the Cholesky factor of the correlation matrix."""
    label, correlation = term.source.label, term.correlation
    if not isinstance(correlation, OneCorrelation):
        type_ = typed("cholesky_factor_corr", width)
        comment = f"The Cholesky factor of the correlations in {label}."
        root = Global(
            f"L_{stem}", "parameters", type_, comment, Sampled.CORRELATION_FACTOR, term.stem
        )
        return root, root
    comment = f"The correlation between {correlation.comment} in {label}."
    rho = replace(
        declare(f"cor_{stem}", term.cors[0], Sampled.CORRELATION, comment), owner=term.stem
    )
    if term.columns is None and isinstance(lowest := correlation.lowest(width), Expr):
        rho = replace(rho, type=replace(rho.type, lower=lowest))
    value, _ = declare_whole(body, rho, term.cors)
    return value, correlation.factor(value, width)
