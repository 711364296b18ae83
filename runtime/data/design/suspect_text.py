"""Text that is not labels: numbers and dates in disguise, and cells that mark a gap."""

import re

import numpy as np

from lmer2stan.grammar import DataError, quote_name

from .labels import NUMBER, row_name
from .rows import Rows
from .values import Factor, Value

# "None" and "null" are not among them, because they can be real conditions.
MISSING_MARKS = {"", ".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "nan", "<na>", "missing"}
# This matches a spreadsheet's error in any language, such as #DIV/0!, #WERT! or #N/A.
_ERROR_CELL = re.compile(r"#([^\W\d_][\w/]*[!?]|[¡¿].+|N/[ABD]|NV|#+)|Err:\d+")
_MONEY = r"[A-Z]{0,2}[$€£¥₹₩₽¢]|USD|EUR|GBP|CHF"
_AMOUNT = re.compile(
    rf"([-+−–(<>≤≥=~≈±\s]|{_MONEY})*[.,]?\d([\d.,'\u2019\s]*\d)?([eE][-+]?\d+)?"
    r"\s*(?P<unit>[^\W\d_]+[23]?(/\w+)?|°\w?)?[-)*%‰$€£¥₹.\s]*"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d+:\d\d(:[\d.]+)?( ?[ap]m)?"
    rf"|\d\d?[- ]{_MONTH}([- ]\d+)?|{_MONTH}[- ]\d+(, ?\d+)?)([ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_ORDINAL_ENDINGS = {"st", "nd", "rd", "th"}
# A factor with numbers for labels seldom has more levels than this.
_FEW_LEVELS = 10
_LONGEST_QUANTITY = 40


def is_quantity(label: str) -> bool:
    """Whether this is a number or a date in any spelling: 17, 17%, $17, 17 kg, (17), 1/3/2021."""
    label = label.strip()
    return len(label) <= _LONGEST_QUANTITY and bool(
        _AMOUNT.fullmatch(label) or _DATE.fullmatch(label)
    )


def objection_to_text(name: str, factor: Factor) -> str | None:
    """Why a column of text must not become a factor unasked, if it is mostly quantities."""
    levels = factor.levels
    quantities = [level for level in levels if is_quantity(level)]
    has_many = len(quantities) > _FEW_LEVELS
    if len(quantities) < 2 or _are_names(quantities):
        return None
    column, labels = quote_name(name), f"write factor({quote_name(name)}) if these are labels."
    is_stray = np.array([*(not NUMBER.fullmatch(level) for level in levels), False])[factor.codes]
    if not is_stray.any():
        is_padded = any(re.match(r"0\d", level) for level in levels)
        reason = f"Column {name!r} holds numbers stored as text. Write as.numeric({column}), or"
        return f"{reason} {labels}" if has_many and not is_padded else None

    # A few numbers beside a common word, as in 10, 20 and placebo, are a factor.
    words = {level for level in set(levels).difference(quantities) if not _marks_gap(level)}
    is_word = np.array([*(level in words for level in levels), False])[factor.codes]
    share = is_word.sum() / (~factor.missing()).sum()
    is_measured = has_many and any("." in level for level in quantities)
    if not (is_measured or share <= (0.2 if has_many else 0.05)):
        return None
    row = int(is_stray.argmax())
    example = levels[factor.codes[row]]
    if _DATE.fullmatch(example.strip()):
        return (
            f"Column {name!r} holds dates or times as text, such as {example!r} in "
            f'{row_name(row)}. For days, write as.Date({column}, format = "...") with their '
            f"format; or {labels}"
        )
    return (
        f"Column {name!r} looks like numbers, but {row_name(row)} holds {example!r}. "
        f"Make the column numeric, or {labels}"
    )


def _are_names(quantities: list[str]) -> bool:
    """Whether the letters vary as they do in 1a and 1b, 1st and 2nd, or 1 never and 2 rarely."""
    amounts = filter(None, (_AMOUNT.fullmatch(label.strip()) for label in quantities))
    units = [amount["unit"].casefold() for amount in amounts if amount["unit"]]
    if len(units) < 2:
        return False
    distinct = {unit.removesuffix("s") for unit in units}
    is_varied = len(distinct) > 1 and (3 * len(distinct) > len(units) or {"a", "b"} <= distinct)
    return is_varied or set(units) <= _ORDINAL_ENDINGS


def _marks_gap(label: str) -> bool:
    return label.strip().lower() in MISSING_MARKS or bool(_ERROR_CELL.fullmatch(label.strip()))


def refuse_placeholders(name: str, value: Value, rows: Rows, is_group: bool) -> None:
    """Rows whose label is unknown have nothing in common, so they must not form a level."""
    if not isinstance(value, Factor):
        return
    factor = value.without_unused()
    gaps = [level for level in factor.levels if _marks_gap(level)]
    for gap in gaps:
        # A minus sign can be a condition, and among names Nan can be a person.
        is_name = gap.isalpha() and not all(map(NUMBER.fullmatch, set(factor.levels) - set(gaps)))
        if _ERROR_CELL.fullmatch(gap.strip()) or (is_group and factor.is_text and not is_name):
            row = rows.positions[np.argmax(factor.codes == factor.levels.index(gap))]
            raise DataError(
                f"{name} is {gap!r} in {row_name(row)}, which marks an unknown value and would "
                "count as a level. Correct it, or make it missing; in a file, with the na option."
            )
