"""Reads the left of a formula: the response, and after a bar brms's terms that describe it."""

from lmer2stan.grammar import (
    Call,
    Chain,
    FormulaError,
    Keyword,
    Node,
    names_in,
    suggest,
    without_parentheses,
)

from .ir import Additions, Variable
from .vocabulary import (
    SIGNATURES,
    Signature,
    check_expression,
    is_bar,
    is_of_brms,
    match_arguments,
    read_flag,
    summands,
)

_TERMS = {
    "trials": Signature(),
    "weights": Signature(optional=("scale",)),
    "se": Signature(optional=("sigma",)),
    "cens": Signature(optional=("y2",)),
    "trunc": Signature((), ("lb", "ub")),
}
_UNAVAILABLE = {
    "rate": " In a Poisson model, add offset(log(t)) on the right for rate(t).",
    "subset": " Choose the rows in the data before fitting.",
    **dict.fromkeys(("thres", "cat", "mi", "dec", "index", "vreal", "vint", "bhaz"), ""),
}


def read_left(left: Node) -> tuple[Variable, Additions]:
    bar = without_parentheses(left)
    if not (isinstance(bar, Chain) and is_bar(bar) and isinstance(bar.operands[1], Call | Chain)):
        return _read_response(left), Additions()
    if bar.operators != ("|",):
        raise FormulaError("The response takes one bar. Join its terms with +.", bar.span)
    response, additions = _read_response(bar.operands[0]), _read_additions(bar.operands[1])
    if additions.trials and _is_cbind(response.expression):
        raise FormulaError("cbind() and trials() both give the trials. Keep one of them.", bar.span)
    return response, additions


def _is_cbind(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "cbind"


def _read_response(left: Node) -> Variable:
    inner = without_parentheses(left)
    if isinstance(inner, Call) and _is_cbind(inner):
        left = inner
        if len(inner.arguments) != 2:
            raise FormulaError("cbind() takes the successes and the failures.", left.span)
    check_expression(left, outermost="cbind")
    if not names_in(left):
        raise FormulaError("The response must come from a column of the data.", left.span)
    return Variable.of(left)


def _read_additions(node: Node) -> Additions:
    given: dict[str, dict[str, Node]] = {}
    for term in summands(node):
        name, call = _known_term(term)
        if name in given:
            raise FormulaError(f"{name}() is given twice.", call.span)
        given[name], _ = match_arguments(call, _TERMS[name])
        if not given[name]:
            raise FormulaError("trunc() needs a bound, as in trunc(lb = 0).", call.span)

    def variable(term: str, parameter: str = "x") -> Variable | None:
        value = given.get(term, {}).get(parameter)
        if value is None or (
            isinstance(value, Keyword) and (parameter, value.word) == ("y2", "NA")
        ):
            return None
        check_expression(value)
        return Variable.of(value)

    if (scale := given.get("weights", {}).get("scale")) and read_flag(scale):
        raise FormulaError(
            "weights(scale = TRUE) is not available. Write weights(w / mean(w)), which is the same "
            "if no row has a missing value.",
            scale.span,
        )
    with_sigma = given.get("se", {}).get("sigma")
    return Additions(
        trials=variable("trials"),
        weights=variable("weights"),
        se=variable("se"),
        censoring=variable("cens"),
        censoring_end=variable("cens", "y2"),
        lower=variable("trunc", "lb"),
        upper=variable("trunc", "ub"),
        se_with_sigma=with_sigma is not None and read_flag(with_sigma),
    )


def _known_term(node: Node) -> tuple[str, Call]:
    name = node.function.removeprefix("resp_") if isinstance(node, Call) else ""
    if isinstance(node, Call) and name in _TERMS and is_of_brms(node):
        return name, node
    if name in _UNAVAILABLE:
        reason = f"brms's response term {name}() is not available.{_UNAVAILABLE[name]}"
    else:
        known = ", ".join(f"{term}()" for term in _TERMS)
        is_logical = not name or name in SIGNATURES
        advice = " A logical 'or' goes inside I()." if is_logical else suggest(name, _TERMS)
        reason = f"After the response's bar stand only {known}, joined by +.{advice}"
    raise FormulaError(reason, node.span)
