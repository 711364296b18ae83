"""What the data say of each row besides its response, and which of that a model can take."""

from enum import Enum

from lmer2stan.grammar import FormulaError, OptionError

from ..families import Family, Support
from ..formula import Formula


class ResponseTerm(Enum):
    TRIALS = "trials"
    PRECISIONS = "precision weights"
    FREQUENCIES = "frequency weights"
    STANDARD_ERRORS = "known standard errors"
    LEFT_CENSORED = "left-censored rows"
    RIGHT_CENSORED = "right-censored rows"
    INTERVAL_CENSORED = "interval-censored rows"
    TRUNCATED_BELOW = "rows truncated below"
    TRUNCATED_ABOVE = "rows truncated above"
    TRUNCATED_BOTH = "rows truncated on both sides"

    @classmethod
    def of_weights(cls, family: Family) -> "ResponseTerm":
        """What lme4's weights mean in this family."""
        if family.support is Support.SUCCESSES:
            return cls.TRIALS
        return cls.PRECISIONS if family.weights_are_precisions else cls.FREQUENCIES


# Each of these rows has a range of values. The pair says whether it has a low and a high end.
CENSORED = {
    ResponseTerm.LEFT_CENSORED: (False, True),
    ResponseTerm.RIGHT_CENSORED: (True, False),
    ResponseTerm.INTERVAL_CENSORED: (True, True),
}
TRUNCATED = {
    ResponseTerm.TRUNCATED_BELOW: (True, False),
    ResponseTerm.TRUNCATED_ABOVE: (False, True),
    ResponseTerm.TRUNCATED_BOTH: (True, True),
}


def possible_terms(formula: Formula) -> frozenset[ResponseTerm]:
    """Those that the formula's additions may bring. Only the data say which ranges occur."""
    added = formula.additions
    is_possible = {
        ResponseTerm.FREQUENCIES: added.weights,
        ResponseTerm.STANDARD_ERRORS: added.se,
        ResponseTerm.LEFT_CENSORED: added.censoring,
        ResponseTerm.RIGHT_CENSORED: added.censoring,
        ResponseTerm.INTERVAL_CENSORED: added.censoring_end,
        ResponseTerm.TRUNCATED_BELOW: added.lower,
        ResponseTerm.TRUNCATED_ABOVE: added.upper,
        ResponseTerm.TRUNCATED_BOTH: added.lower and added.upper,
    }
    return frozenset(term for term, variable in is_possible.items() if variable)


def refuse_unfit_additions(formula: Formula, family: Family, has_weights_option: bool) -> None:
    added = formula.additions
    bound = added.lower or added.upper
    for name, variable in (("cens", added.censoring), ("trunc", bound)):
        if variable and not family.has_tails:
            reason = f"{name}() is not available for the {family.name} family."
            raise FormulaError(reason, variable.expression.span)
    if added.se and not (family.is_symmetric and family.support is Support.REAL):
        reason = f"se() needs the gaussian or the student family, not {family.name}."
        raise FormulaError(reason, added.se.expression.span)
    if added.replaces_sigma and "sigma" in [part.parameter for part in formula.submodels] + [
        name for name, _ in formula.constants
    ]:
        raise FormulaError("With se(s) there is no sigma to model. Write se(s, sigma = TRUE).")
    if added.weights and added.censoring and bound:
        raise FormulaError(
            "weights() cannot be combined with both cens() and trunc(). brms then does not weight "
            "the probability of the bounds, which gives no likelihood. Repeat the rows instead.",
            added.weights.expression.span,
        )
    if has_weights_option and (added.weights or added.se):
        name = "weights" if added.weights else "se"
        raise OptionError(f"{name}() and the weights option both weight the rows. Keep one.")
