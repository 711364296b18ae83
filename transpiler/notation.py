"""A small tree of mathematics, printed as LaTeX or as MathML. Only Text holds users' words."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import TypeAlias


@dataclass(frozen=True)
class Text:
    words: str


@dataclass(frozen=True)
class Script:
    base: "Math"
    below: "Math" = ()
    above: "Math" = ()


@dataclass(frozen=True)
class Grid:
    rows: tuple[tuple["Math", ...], ...]
    is_matrix: bool = True  # Otherwise it is bare lines, flush left.


@dataclass(frozen=True)
class Brackets:
    """Parentheses that grow with what they hold."""

    inner: "Math"


# A str is one of our own symbols, and a tuple a sequence.
Math: TypeAlias = str | Text | Script | Grid | Brackets | tuple["Math", ...]
Line = tuple[Math, Math]  # Lines are aligned between their two parts.

_COMMANDS = {
    "α": r"\alpha",
    "β": r"\beta",
    "γ": r"\gamma",
    "δ": r"\delta",
    "η": r"\eta",
    "θ": r"\theta",
    "κ": r"\kappa",
    "λ": r"\lambda",
    "μ": r"\mu",
    "ν": r"\nu",
    "π": r"\pi",
    "ρ": r"\rho",
    "σ": r"\sigma",
    "τ": r"\tau",
    "φ": r"\phi",
    "Σ": r"\Sigma",
    "Φ": r"\Phi",
    "~": r"\sim",
    "×": r"\times",
    "≤": r"\leq",
    "≠": r"\neq",
    "…": r"\dots",
    " ": r"\quad",
}
_SPACED = ("+", "-", "=", r"\sim", r"\times", r"\leq", r"\neq", r"\quad")
# LaTeX, MathJax and KaTeX agree on these in math mode, but not inside \text.
_SPECIALS = {
    **{sign: "\\" + sign for sign in "_%$#&{}"},
    **{sign: f"{{{sign}}}" for sign in "<>|"},
    "\\": r"{\backslash}",
    "^": r"{}^{\wedge}",
    "~": r"{\sim}",
    '"': "{}''",
    "`": r"{\grave{}}",
}
_SPECIAL = re.compile(f"([{re.escape(''.join(_SPECIALS))}])")
_GLYPHS = {"~": "\N{TILDE OPERATOR}", "-": "−", "'": "\N{PRIME}", "φ": "\N{GREEK PHI SYMBOL}"}


def joined(items: Iterable[Math], separator: Math) -> tuple[Math, ...]:
    return tuple(part for item in items for part in (separator, item))[1:]


def substituted(node: Math, replacements: Mapping[Math, Math]) -> Math:
    def within(part: Math) -> Math:
        return substituted(part, replacements)

    match node:
        case _ if node in replacements:
            return replacements[node]
        case Script(base, below, above):
            return Script(within(base), within(below), within(above))
        case Brackets(inner):
            return Brackets(within(inner))
        case tuple():
            return tuple(map(within, node))
    return node


def is_tall(node: Math) -> bool:
    if isinstance(node, tuple):
        return any(map(is_tall, node))
    return isinstance(node, Grid) or (isinstance(node, Brackets) and is_tall(node.inner))


def as_latex(lines: Iterable[Line]) -> str:
    rows = (f"  {_latex(left)} &{_latex(right)}" for left, right in lines)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _latex(node: Math, is_tight: bool = False) -> str:
    match node:
        case str():
            return _COMMANDS.get(node, node)
        case Text(words):
            return _latex_text(_printable(words))
        case Script(base, below, above):
            scripts = (("_", below), ("^", above))
            return _latex(base) + "".join(f"{m}{{{_latex(x, True)}}}" for m, x in scripts if x)
        case Brackets(inner):
            return rf"\left({_latex(inner)}\right)"
        case Grid(rows, is_matrix):
            body = r" \\ ".join(" & ".join(map(_latex, row)) for row in rows)
            if is_matrix:
                return rf"\begin{{pmatrix}} {body} \end{{pmatrix}}"
            return rf"\begin{{array}}{{l}} {body} \end{{array}}"
    text = ""
    for part in filter(None, (_latex(item, is_tight) for item in node)):
        ends_in_command = re.search(r"\\[A-Za-z]+$", text[-12:])
        is_spaced = text.endswith((",", *_SPACED)) or part.startswith(_SPACED)
        needs_space = text and (ends_in_command or (is_spaced and not is_tight))
        text += f" {part}" if needs_space else part
    return text


def _latex_text(words: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_.]+", words):
        return r"\mathrm{" + words.replace("_", r"\_") + "}"
    pieces = [_SPECIALS.get(p) or rf"\text{{{p}}}" for p in _SPECIAL.split(words) if p]
    return pieces[0] if len(pieces) == 1 else "{" + "".join(pieces) + "}"


def as_mathml(lines: Iterable[Line]) -> str:
    rows = (
        f'<mtr><mtd class="left">{_mathml(left)}</mtd>'
        f'<mtd class="right">{_mathml(right)}</mtd></mtr>'
        for left, right in lines
    )
    return f'<math display="block"><mtable class="lines">{"".join(rows)}</mtable></math>'


def _mathml(node: Math) -> str:
    """Tall brackets are left to a style sheet: browsers stretch them only with a maths font."""
    match node:
        case " ":
            return '<mspace width="1em"></mspace>'
        case str():
            tag = "mn" if node.isdecimal() else "mi" if node.isalpha() else 'mo stretchy="false"'
            return f"<{tag}>{escape(_GLYPHS.get(node, node))}</{tag[:2]}>"
        case Text(words):
            return f"<mtext>{escape(_printable(words)).replace(' ', '&#160;')}</mtext>"
        case Script(base, below, above):
            tag = "msubsup" if below and above else "msub" if below else "msup"
            inside = "".join(_mathml(part) for part in (base, below, above) if part)
            return f"<{tag}>{inside}</{tag}>" if below or above else inside
        case Brackets(inner) if is_tall(inner):
            return f'<mrow class="brackets">{_mathml(inner)}</mrow>'
        case Brackets(inner):
            return _mathml(("(", inner, ")"))
        case Grid(rows, is_matrix):
            cells = ("".join(f"<mtd>{_mathml(cell)}</mtd>" for cell in row) for row in rows)
            body = "".join(f"<mtr>{row}</mtr>" for row in cells)
            return f'<mtable class="{"brackets" if is_matrix else "stack"}">{body}</mtable>'
    return f"<mrow>{''.join(map(_mathml, node))}</mrow>"


def _printable(words: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in words)
