import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lmer2stan.grammar import (
    Chain,
    FormulaError,
    Unary,
    deparse,
    parse_expression,
    parse_formula,
    quote_name,
)
from lmer2stan.transpiler import read_formula

OPERATORS = ["+", "-", "*", "/", ":", "^", "**", "%in%", "%%", "<", ">=", "==", "&", "|", "||"]
PIECES = [*OPERATORS, *"~(),=!.`'\"\\ \n#01xy", "1e", "2L", "0x", "f(", "log(", "diag(", "a::b("]

atoms = st.one_of(
    st.sampled_from(["x", "y.z", ".", "TRUE", "NA", "0", "1", "2L", "0x1f", "'a\\n'", '"\\u00e9"']),
    st.floats(0, 1e300).map(repr),
    st.text(min_size=1, max_size=4).map(quote_name),
)
expressions = st.recursive(
    atoms,
    lambda parts: st.one_of(
        st.tuples(parts, st.sampled_from(OPERATORS), parts).map(" ".join),
        st.tuples(st.sampled_from("+-!"), parts).map("".join),
        parts.map("({})".format),
        st.builds("splines::ns({}, `a b`={})".format, parts, parts),
    ),
    max_leaves=10,
)
any_text = st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(max_examples=400, derandomize=True)
@given(any_text | any_text.map("y ~ {}".format) | expressions.map("y ~ {}".format))
def test_any_text_is_read_or_refused_at_a_place(text):
    try:
        formula = read_formula(text)
    except FormulaError as error:
        assert 0 <= error.span.start <= error.span.end <= len(text)
        assert str(error).endswith("^")
    else:
        assert formula.text == text


@settings(max_examples=300, derandomize=True)
@given(expressions, expressions)
def test_printing_then_parsing_is_the_identity(left, right):
    tree = parse_formula(f"{left}~{right}")
    assert parse_formula(deparse(tree)) == tree


def bracketed(node):
    if isinstance(node, Unary):
        return f"[{node.operator}{bracketed(node.operand)}]"
    if isinstance(node, Chain):
        steps = "".join(operator + bracketed(operand) for operator, operand in node.steps)
        return f"[{bracketed(node.operands[0])}{steps}]"
    return deparse(node)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * c:d - e", "[a+[b*[c:d]]-e]"),
        ("-a^b:c", "[[-[a^b]]:c]"),
        ("a^b^-c", "[a^[b^[-c]]]"),
        ("a * b %in% c:d", "[a*[b%in%[c:d]]]"),
        ("!a == b & c | d", "[[[![a==b]]&c]|d]"),
        ("a * !b + c", "[a*[![b+c]]]"),
        ("5.2 < `(Intercept)` < 5.5", "[5.2<`(Intercept)`<5.5]"),
        ("a + # a comment\n b", "[a+b]"),
    ],
)
def test_precedence_is_rs(text, expected):
    assert bracketed(parse_expression(text)) == expected


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ("y ~ x + (1 | g", "(", "never closed"),
        ("y ~ x + 1)", ")", "never opened"),
        ("y ~ x +", "", "ends too soon"),
        ("y + x", "", "needs a ~"),
        ("~ x", "~", "response is missing"),
        ("y ~ body mass", "mass", "backticks"),
        ("y ~ d$x", "$", "name alone"),
        ("y ~ x − 1", "−", "typographic"),
        ("y ~ x + * z", "*", "missing before"),
        ("y ~ lgo(x)", "lgo(x)", "Did you mean 'log'"),
        ("y ~ poly(x, dgree = 2)", "dgree = 2", "Did you mean 'degree'"),
        ("y ~ log(x, 2, 3)", "3", "too many"),
        ("y ~ I(0 < x < 1)", "0 < x < 1", "chain comparisons"),
        ("y ~ 2 * x", "2", "not a term"),
        ("y ~ 1/x", "1", "inside I"),
        ("y ~ x^0.5", "0.5", r"I\(x\^0.5\)"),
        ("y ~ x + y", "y", "predict itself"),
        ("y ~ x:offset(z)", "offset(z)", "only be added"),
        ("y ~ (offset(z) | g)", "offset(z)", "inside a random term"),
        ("y ~ x - (1 | g)", "1 | g", "only be added"),
        ("y ~ (x | 1)", "1", "grouping factors"),
        ("y ~ us(x | g, hom = TRUE)", "hom = TRUE", "takes nothing"),
        ("y ~ diag(x | g, TRUE)", "TRUE", "hom = TRUE"),
        ("y ~ s(x)", "s(x)", "brms"),
        ("y ~ cs(x)", "cs(x)", "brms"),
        ("y ~ (1 | gr(g, by = f))", "f", "brms"),
        ("y ~ toep(0 + t | g)", "toep(0 + t | g)", "glmmTMB"),
        ("y ~ exp(0 + t | g)", "exp(0 + t | g)", "glmmTMB"),
        ("y ~ homdiag(x | g)", "homdiag(x | g)", "glmmTMB.*hom = TRUE"),
    ],
)
def test_refusals_point_at_the_place(text, marked, message):
    with pytest.raises(FormulaError, match=message) as caught:
        read_formula(text)
    assert caught.value.span.text == marked


def test_the_caret_line_survives_pickling():
    with pytest.raises(FormulaError) as caught:
        read_formula("y ~ x +\n  lgo(z) + w")
    lines = str(pickle.loads(pickle.dumps(caught.value))).splitlines()
    assert lines[1:] == ["    lgo(z) + w", "    ^^^^^^"]


def sum_of(count):
    return "+".join(f"x{i}" for i in range(count))


@pytest.mark.parametrize(
    "right",
    [
        f"({sum_of(40)})^40",
        "*".join(f"x{i}" for i in range(40)),
        "+".join([f"({sum_of(10)})^1e300"] * 400),
        "(" * 10_000 + "x" + ")" * 10_000,
        "(" * 9_000 + "x" + ")" * 9_000,
        "-" * 5_000 + "x",
        "x^" * 2_000 + "2",
        "log(" * 3_000 + "x" + ")" * 3_000,
        sum_of(2_001),
        "+".join(["(1|g)"] * 101),
    ],
    ids=lambda text: text[:12],
)
def test_excess_is_refused(right):
    with pytest.raises(FormulaError, match="limit"):
        read_formula(f"y ~ {right}")


def test_a_long_sum_is_not_deep():
    assert len(read_formula(f"y ~ {sum_of(2_000)}").fixed.terms) == 2_000


def test_what_a_formula_says_without_data():
    formula = read_formula("cbind(k, n-k) ~ 0 + . + offset(o) + (x || a/b) + ar1(0 + t | a, hom=F)")
    assert formula.response_name == "cbind(k, n - k)"
    assert (formula.has_trials, formula.has_offset, formula.has_intercept) == (True, True, False)
    assert [(term.label, term.group, term.structure) for term in formula.random] == [
        ("(1 + x || b:a)", "b:a", "diag"),
        ("(1 + x || a)", "a", "diag"),
        ("ar1(0 + t | a, hom = FALSE)", "a", "ar1"),
    ]
