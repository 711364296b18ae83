"""Fit.report: one HTML file that needs nothing else."""

import base64
import os
from html import escape
from itertools import groupby

from lmer2stan.files import replacing
from lmer2stan.grammar import Error

from ..posterior.fitted import Fitted
from ..support.extras import require
from .markup import element, estimates, formula_text, overview, table, verdict
from .paragraph import methods_paragraph
from .plotting import plot

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font: 600 1.3rem/1.4 ui-monospace, monospace }
h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #ccc; break-after: avoid }
h3 { font-size: 1rem; break-after: avoid }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 0.92rem }
th, td { padding: 0.2rem 0.7rem; vertical-align: top }
thead { border-bottom: 1px solid #888 }
tbody tr:nth-child(even) { background: #f4f6f8 }
pre { background: #f4f6f8; padding: 0.8rem; font-size: 0.8rem; overflow-x: auto }
img { max-width: 100% }
math { font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", math, serif;
       font-size: 1.1rem; width: max-content }
mtd { padding: 0.15em 0.35em }
.brackets > mtr { height: 2em }
.right > mrow > mo:first-child { margin-right: 0.3em }
mtd.left { text-align: right; text-align: -webkit-right; padding: 0.4em 0 }
mtd.right, .stack > mtr > mtd { text-align: left; text-align: -webkit-left }
.brackets { border: solid; border-width: 0 1px; border-radius: 0.6em / 1.4em;
            padding: 0.15em 0.3em; margin: 0 0.15em }
"""
_PLOTS = {
    "coefficients": "Coefficients",
    "conditional": "Conditional effects",
    "caterpillar": "Group effects",
    "predictive": "Predictive check",
    "prior": "Prior and posterior",
    "trace": "Traces",
}


def report(fit: Fitted, path: str | os.PathLike[str], plots: bool = True) -> None:
    """Write the summary, diagnostics, equation, priors, plots, methods and program as HTML."""
    if plots:
        require("matplotlib", "plot")
    with replacing(path) as partial:
        partial.write_text(_page(fit, plots), encoding="utf-8", errors="backslashreplace")


def _page(fit: Fitted, plots: bool) -> str:
    equation = fit.program.equation()
    sections = {
        "Summary": estimates(fit),
        "Diagnostics": verdict(fit),
        "Model": equation.mathml + _folded("As LaTeX", equation),
        "Priors": _priors(fit),
        "Plots": _plots(fit) if plots else "",
        "Methods": element("p", methods_paragraph(fit)),
        "Stan program": element("pre", fit.program.code),
    }
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        element("title", formula_text(fit)),
        f"<style>{_STYLE}</style>\n</head>\n<body>",
        element("h1", formula_text(fit)),
        overview(fit),
        *(f"<h2>{k}</h2>\n<section>\n{body}\n</section>" for k, body in sections.items() if body),
        "</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _folded(title: str, text: str) -> str:
    return f"<details>{element('summary', title)}{element('pre', text)}</details>"


def _priors(fit: Fitted) -> str:
    priors = fit.priors
    rows = ([", ".join(names), prior] for prior, names in groupby(priors, priors.__getitem__))
    return table(["Parameters", "Prior"], rows, n_left=2)


def _plots(fit: Fitted) -> str:
    from .plots.conditional import fixed_predictors

    has_content = {"caterpillar": fit.design.random, "conditional": fixed_predictors(fit.design)}
    parts = []
    for kind, title in _PLOTS.items():
        if not has_content.get(kind, True):
            continue
        parts.append(element("h3", title))
        try:
            figure = plot(fit, kind)
        except Error as error:
            parts.append(element("p", f"Not drawn. {error}"))
            continue
        source = f"data:image/png;base64,{base64.b64encode(figure._repr_png_()).decode()}"
        width = round(96 * figure.get_figwidth())
        parts.append(f'<img alt="{escape(figure.get_suptitle())}" width="{width}" src="{source}">')
    return "\n".join(parts)
