"""What the rows add to the log density: their densities, and the probabilities of their ranges.

A censored row has the probability of its range in place of a density. A truncated row is divided by
that of its bounds. The data list the rows of each kind, so that each kind is computed at once.
"""

from ..families import Cut, Family, StanArguments, StanTails
from ..model import CENSORED, TRUNCATED, Likelihood, ResponseTerm
from ..roles import RangeData
from ..stan.tree import AddToTarget, Expr, call, is_scalar, typed
from ..stan.variables import WEIGHTS, N, count, data, indexes

_RANGES = CENSORED | TRUNCATED


def add_rows(likelihood: Likelihood, given: StanArguments) -> None:
    """Appends the log likelihood of all the rows to the body."""
    family, terms = likelihood.family, likelihood.terms

    def add(each: Expr, rows: Expr | None, is_divisor: bool = False) -> None:
        total = call("sum", each)
        if ResponseTerm.FREQUENCIES in terms:
            total = call("dot_product", WEIGHTS[rows] if rows else WEIGHTS, each)
        given.body.append(AddToTarget(-total if is_divisor else total))

    if not terms.isdisjoint(CENSORED):
        _, exact = _rows("uncensored", "uncensored rows")
        add(family.log_density(given)[exact], exact)
    elif ResponseTerm.FREQUENCIES not in terms and (built_in := family.built_in(given)):
        given.body.extend(built_in)
    else:
        add(family.log_density(given), None)
    for term in _RANGES:
        if term in terms:
            add(*_log_probability(term, family, given), is_divisor=term in TRUNCATED)


def _rows(owner: str, description: str) -> tuple[Expr, Expr]:
    size = count("N", f"The number of {description}.", RangeData.N_ROWS, owner, least=0)
    return size, data("rows", indexes(size, N), f"The {description}.", RangeData.ROWS, owner)


def _log_probability(term: ResponseTerm, family: Family, given: StanArguments) -> tuple[Expr, Expr]:
    """That of each range, and the rows that the ranges belong to."""
    owner, trials = term.name.lower(), given.response.trials
    size, rows = _rows(owner, term.value)

    def tails(end: str, comment: str, role: RangeData) -> StanTails:
        cut = Cut(
            name=f"{owner}_{end}",
            size=size,
            at=data(end, typed("vector", size), comment, role, owner),
            eta=given.eta[rows],
            parameters={k: x if is_scalar(x) else x[rows] for k, x in given.parameters.items()},
            trials=trials and call("to_vector", trials)[rows],
            body=given.body,
        )
        found = family.tails(cut)
        return StanTails(cut.let("below", found.below), cut.let("above", found.above))

    # What a range does not use of these is pruned from the program.
    low = tails("low", "In each of these rows, the response is above this.", RangeData.LOW)
    high = tails("high", "In each of these rows, the response is at most this.", RangeData.HIGH)
    has_low, has_high = _RANGES[term]
    if has_low and has_high:
        return call("log_between", low.below, low.above, high.below, high.above), rows
    return low.above if has_low else high.below, rows
