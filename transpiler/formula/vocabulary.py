"""The functions and operators that a formula may use, and those known from other packages."""

from dataclasses import dataclass

from lmer2stan.grammar import (
    COMPARISONS,
    Call,
    Chain,
    FormulaError,
    Keyword,
    Name,
    Node,
    Tilde,
    suggest,
    walk,
    without_parentheses,
)

from .ir import Structure


@dataclass(frozen=True)
class Signature:
    required: tuple[str, ...] = ("x",)
    optional: tuple[str, ...] = ()
    by_name: tuple[str, ...] = ()
    variadic: bool = False


_OF_ONE_ARGUMENT = (
    *("I", "abs", "sign", "sqrt", "floor", "ceiling", "trunc"),
    *("exp", "expm1", "log1p", "log2", "log10", "plogis", "qlogis", "pnorm", "qnorm"),
    *("logit", "inv_logit", "Phi"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh", "is.na", "as.numeric", "as.double", "as.integer"),
    *("as.character", "as.factor", "as.ordered", "as.vector", "droplevels"),
)
_SUMMARIES = ("mean", "median", "sd", "var", "min", "max", "sum", "range")

SIGNATURES = {
    **dict.fromkeys(_OF_ONE_ARGUMENT, Signature()),
    **dict.fromkeys(_SUMMARIES, Signature(by_name=("na.rm",))),
    **dict.fromkeys(("c", "pmin", "pmax"), Signature((), variadic=True)),
    "quantile": Signature(optional=("probs", "na.rm")),
    "as.Date": Signature(optional=("format",)),
    "log": Signature(optional=("base",)),
    "round": Signature(optional=("digits",)),
    "ifelse": Signature(("test", "yes", "no")),
    "scale": Signature(optional=("center", "scale")),
    "poly": Signature(optional=("degree",), by_name=("raw",)),
    "ns": Signature(optional=("df", "knots", "intercept", "Boundary.knots")),
    "bs": Signature(optional=("df", "knots", "degree", "intercept", "Boundary.knots")),
    "factor": Signature(optional=("levels", "labels"), by_name=("ordered",)),
    "ordered": Signature(optional=("levels", "labels")),
    "relevel": Signature(("x", "ref")),
    "dummy": Signature(("f",), ("levelsToKeep",)),
    "interaction": Signature((), by_name=("drop", "sep", "lex.order"), variadic=True),
    "cut": Signature(("x", "breaks"), ("labels", "include.lowest", "right")),
    "offset": Signature(("object",)),
    "cbind": Signature((), variadic=True),
}
STRUCTURES: dict[str, Structure] = {"us": "us", "diag": "diag", "cs": "cs", "ar1": "ar1"}

_PACKAGES = (None, "base", "stats", "splines", "lme4")
_OPERATORS = COMPARISONS | {"+", "-", "*", "/", "^", ":", "%%", "%/%", "%in%", "&", "|"}
_PLACES = {
    "offset": "offset() is a term of its own, added with +.",
    "cbind": "cbind(successes, failures) can only be the whole response.",
}
_GLMMTMB_STRUCTURES = {
    **dict.fromkeys(("toep", "homtoep", "ou", "exp", "gau", "mat", "rr", "propto", "equalto"), ""),
    "homdiag": " Write diag(..., hom = TRUE).",
    "homcs": " Write cs(..., hom = TRUE).",
    "hetar1": " Write ar1(..., hom = FALSE).",
}
_BRMS_FUNCTIONS = {
    **dict.fromkeys(("me", "mi", "mm", "mmc", "car", "sar", "fcor", "cse", "re", "ma", "arma"), ""),
    **dict.fromkeys(
        ("s", "t2", "te", "ti", "gp"), " ns() and bs() give curves, but without a penalty."
    ),
    "ar": " ar1(0 + factor(time) | group) is related, but keeps independent noise too.",
    **dict.fromkeys(("cosy", "unstr"), " cs() and us() correlate group effects, not residuals."),
    "mo": " ordered() gives each level an effect, without making them monotonic.",
    "mvbind": " Separate fits are the same model only if nothing correlates the responses.",
}
_OTHER_NAMES = {
    **dict.fromkeys(("inv.logit", "invlogit", "logistic"), " R calls it plogis()."),
    "probit": " R calls it qnorm().",
    "ln": " R calls it log().",
    **dict.fromkeys(("lag", "lead", "diff"), " Compute it within each group, as a column."),
}


def is_bar(node: Node) -> bool:
    return isinstance(node, Chain) and node.operators[0] in ("|", "||")


def is_random_term(node: Node) -> bool:
    """Whether this is `x | g`, or that inside a covariance structure such as `diag()`."""
    if not (isinstance(node, Call) and node.arguments):
        return is_bar(node)
    return node.function in STRUCTURES and is_bar(without_parentheses(node.arguments[0].value))


def is_of_brms(call: Call) -> bool:
    return call.package in (None, "brms")


def summands(node: Node) -> tuple[Node, ...]:
    return node.operands if isinstance(node, Chain) and set(node.operators) == {"+"} else (node,)


def read_flag(node: Node) -> bool:
    match node:
        case Keyword("TRUE" | "FALSE" as word) | Name("T" | "F" as word):
            return word.startswith("T")
    raise FormulaError("This must be TRUE or FALSE.", node.span)


def check_expression(expression: Node, outermost: str | None = None) -> None:
    """Refuse what no data could make computable. `outermost` admits offset() or cbind() there."""
    for node in walk(expression):
        if isinstance(node, Tilde):
            raise FormulaError("A formula cannot stand here.", node.span)
        if isinstance(node, Chain):
            _check_operators(node)
        elif isinstance(node, Call):
            _check_function(node)
            if node.function in _PLACES and not (node is expression and node.function == outermost):
                raise FormulaError(_PLACES[node.function], node.span)
            match_arguments(node)


def match_arguments(
    call: Call, signature: Signature | None = None
) -> tuple[dict[str, Node], tuple[Node, ...]]:
    """The arguments by parameter, matched as R does, and the rest for a variadic function."""
    signature = signature or SIGNATURES[call.function]
    positional = signature.required + signature.optional
    parameters = positional + signature.by_name
    matched: dict[str, Node] = {}
    unnamed: list[Node] = []
    for argument in call.arguments:
        if argument.name is None or call.function in ("c", "cbind"):
            unnamed.append(argument.value)
            continue
        name = argument.name
        candidates = [name] if name in parameters else [p for p in parameters if p.startswith(name)]
        if len(candidates) != 1:
            raise FormulaError(
                f"{call.function}() takes no argument {name!r} here.{suggest(name, parameters)}",
                argument.span,
            )
        if candidates[0] in matched:
            raise FormulaError(f"{candidates[0]!r} is given twice.", argument.span)
        matched[candidates[0]] = argument.value
    if signature.variadic:
        if not unnamed:
            raise FormulaError(f"{call.function}() needs an argument.", call.span)
        return matched, tuple(unnamed)
    free = [parameter for parameter in positional if parameter not in matched]
    if len(unnamed) > len(free):
        usage = ", ".join([*positional, *(f"{name} =" for name in signature.by_name)])
        raise FormulaError(
            f"This is one argument too many for {call.function}({usage}).", unnamed[len(free)].span
        )
    matched.update(zip(free, unnamed, strict=False))
    for parameter in signature.required:
        if parameter not in matched:
            raise FormulaError(f"{call.function}() needs its argument {parameter!r}.", call.span)
    return matched, ()


def _check_operators(chain: Chain) -> None:
    if chain.operators[0] in COMPARISONS and len(chain.operators) > 1:
        raise FormulaError("R does not chain comparisons. Write a < x & x < b.", chain.span)
    for operator in chain.operators:
        if operator in ("&&", "||"):
            reason = f"{operator} does not work row by row. Write {operator[0]} instead."
            raise FormulaError(reason, chain.span)
        if operator not in _OPERATORS:
            raise FormulaError(f"The operator {operator} is not supported.", chain.span)


def _check_function(call: Call) -> None:
    name = call.function
    holds_bar = bool(call.arguments) and is_bar(call.arguments[0].value)
    if holds_bar and name in _GLMMTMB_STRUCTURES:
        reason = (
            f"The covariance structure {name}() belongs to glmmTMB; lme4 has us, diag, cs and ar1."
            f"{_GLMMTMB_STRUCTURES[name]}"
        )
    elif name in SIGNATURES and call.package in _PACKAGES:
        return
    elif name in _BRMS_FUNCTIONS:
        reason = f"brms's {name}() is not available.{_BRMS_FUNCTIONS[name]}"
    elif name == "gr":
        reason = "gr() stands only as the whole right side of a bar, as in (x | gr(group))."
    elif name in STRUCTURES:
        reason = f"{name}() is a term of its own around a bar, as in {name}(x | group)."
        if name == "cs" and not holds_bar:
            reason += " brms's category-specific effects, cs(x), are not available."
    elif name == "C":
        reason = (
            "C() is not supported. Write factor(), and use the contrasts option for its coding."
        )
    elif name in SIGNATURES:
        reason = f"Functions of the package {call.package} are not available."
    else:
        nearest = suggest(name, STRUCTURES if holds_bar else SIGNATURES)
        way_out = _OTHER_NAMES.get(name, nearest or " Store the result as a column of the data.")
        reason = f"There is no function {name}() in formulas.{way_out}"
    raise FormulaError(reason, call.span)
