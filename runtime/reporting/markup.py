"""The summary as HTML. Every word from the data or the formula passes through `element`."""

from collections.abc import Iterable, Sequence
from html import escape

from ..posterior.fitted import Fitted
from .printed import HEADINGS, summary_cells

_FAILED = "border-left: 4px solid #c0392b; padding-left: 0.8em; font-weight: bold"


def element(tag: str, text: str, style: str = "") -> str:
    attribute = f' style="{style}"' if style else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], n_left: int = 1) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ["left"] * n_left + ["right"] * (len(cells) - n_left)
        styled = (element(tag, c, f"text-align: {s}") for c, s in zip(cells, sides, strict=True))
        return f"<tr>{''.join(styled)}</tr>"

    body = "\n".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', headings)}</thead><tbody>\n{body}\n</tbody></table>"


def as_html(fit: Fitted) -> str:
    parts = [f"<p>{element('code', formula_text(fit))}</p>", overview(fit), estimates(fit)]
    if fit.diagnostics.ok:  # A failure is already in the overview.
        parts.append(verdict(fit))
    # The classes keep a notebook's MathJax from reading labels as LaTeX.
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def formula_text(fit: Fitted) -> str:
    return " ".join(fit.design.formula.text.split())


def family_text(fit: Fitted) -> str:
    model = fit.posterior.model
    further = model.predictors[len(model.family.mean_names) :]
    others = "".join(f", {own.link} link for {own.name}" for own in further)
    return f"{model.family.name} family, {model.family.link} link{others}"


def sizes(fit: Fitted) -> str:
    levels = {block.group: len(block.levels) for block in fit.design.random}
    counts = [f"{count:,} levels of {group}" for group, count in levels.items()]
    return ", ".join([f"{len(fit.design.response):,} observations", *counts])


def overview(fit: Fitted) -> str:
    """Says what was fitted, and anything that the reader must know before the numbers."""
    parts = [element("p", f"{family_text(fit)}; {sizes(fit)}.")]
    if fit.posterior.model.prior_only:
        parts.append(element("p", "PRIORS ONLY: the data were not used.", _FAILED))
    if not fit.diagnostics.ok:
        parts.append(verdict(fit))
    return "\n".join([*parts, *(element("p", note) for note in fit.program.findings.notes)])


def verdict(fit: Fitted) -> str:
    style = "" if fit.diagnostics.ok else _FAILED
    return "\n".join(element("p", line, style) for line in str(fit.diagnostics).splitlines())


def estimates(fit: Fitted) -> str:
    summary = fit.summary()
    rows = ([name, *summary_cells(summary, name)] for name in summary.index)
    return table(["Parameter", *HEADINGS], rows)
