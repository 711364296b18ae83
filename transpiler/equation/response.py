"""The first lines of an equation: the family, the link and the linear predictor."""

from lmer2stan.grammar import Call, deparse, names_in

from ..families import Support, Symbols
from ..formula import Variable
from ..model import CENSORED, TRUNCATED, Model, Predictor, ResponseTerm
from ..notation import Line, Math, Script, Text, is_tall, substituted
from .composition import Composition
from .hierarchy import Hierarchy
from .symbols import named, product, total

_WEIGHT = Script("w", "i")
_MEAN_LETTERS = {
    Support.SUCCESSES: "p",
    Support.COUNT: "λ",
    Support.ORDINAL: "η",
    Support.UNORDERED: "η",
}


def response_lines(model: Model, composition: Composition, hierarchy: Hierarchy) -> list[Line]:
    family, response_terms = model.family, model.likelihood.terms
    predictor, *others = (
        total(
            [product(c, "i") for c in hierarchy.top(own.name)] + _offsets(own, model, composition)
        )
        for own in model.predictors
    )
    symbols = {own.name: own.symbol for own in family.auxiliary}
    by_row: dict[Math, Math] = {
        symbols[own.name]: Script(symbols[own.name], "i") for own in model.predictors[1:]
    }
    response, mean = (
        _response(model, composition),
        Script(_MEAN_LETTERS.get(family.support, "μ"), "i"),
    )

    def distribution(centre: Math) -> Math:
        weight = _WEIGHT if ResponseTerm.PRECISIONS in response_terms else None
        has_trials = ResponseTerm.TRIALS in response_terms
        predicted = frozenset(own.name for own in model.predictors)
        given = Symbols(centre, weight, has_trials, predicted, _known_variance(model))
        return substituted(family.notation(given), by_row)

    if family.has_thresholds:
        share = Text("Pr"), "(", response, "≤", "c", ")"
        lines: list[Line] = [
            (family.link.notation(share), ("=", distribution(mean))),
            (mean, ("=", predictor)),
        ]
    elif family.is_normal and model.terms and not others and not is_tall(predictor):
        lines = [(response, ("~", distribution(predictor)))]
    else:
        lines = [
            (response, ("~", distribution(mean))),
            (model.predictors[0].link.notation(mean), ("=", predictor)),
        ]
    for own, symbol, value in zip(model.predictors[1:], by_row.values(), others, strict=True):
        lines.append((own.link.notation(symbol), ("=", value)))
    if ResponseTerm.FREQUENCIES in response_terms:
        lines.append(((), (Text("each row's likelihood is raised to its weight "), _WEIGHT)))
    return lines + _range_lines(model, response)


def _known_variance(model: Model) -> Math | None:
    additions, known = model.outline.formula.additions, Script(Text("se"), "i", above="2")
    if additions.se is None:
        return None
    return known if additions.replaces_sigma else (Script("σ", above="2"), "+", known)


def _range_lines(model: Model, response: Math) -> list[Line]:
    additions, terms = model.outline.formula.additions, model.likelihood.terms
    lines: list[Line] = []
    if not terms.isdisjoint(TRUNCATED):
        lower = (_bound(additions.lower), "≤") if additions.lower else ()
        upper = ("≤", _bound(additions.upper)) if additions.upper else ()
        given = named(model.outline.formula.response_name, "i")
        lines.append(((), (Text("truncated to "), *lower, given, *upper)))
    if not terms.isdisjoint(CENSORED):
        lines.append(((), (Text("in censored rows, only a range is known of "), response)))
    return lines


def _bound(variable: Variable) -> Math:
    return named(variable.name, "i") if names_in(variable.expression) else Text(variable.name)


def _offsets(predictor: Predictor, model: Model, composition: Composition) -> list[Math]:
    part = model.outline.formula.fixed_parts[model.predictors.index(predictor)]
    texts = [_first_argument(v.expression) or v.name for v in part.offsets]
    if composition.offset and predictor is model.predictors[0]:
        texts.append(composition.offset)
    return [named(text, "i") for text in texts]


def _first_argument(node: object) -> str | None:
    return deparse(node.arguments[0].value) if isinstance(node, Call) else None


def _response(model: Model, composition: Composition) -> Math:
    formula = model.outline.formula
    successes = _first_argument(formula.response.expression) if formula.has_failures else None
    response = named(successes or formula.response.name, "i")
    if model.family.logs_response:
        return Text("log"), "(", response, ")"
    if model.likelihood.response.trials and composition.weights:
        return named(composition.weights, "i"), "×", response
    return response
