"""How values are written as level labels, and the order in which labels sort."""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from lmer2stan.grammar import format_number

NUMBER = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")

# This is the order of the Unicode collation algorithm, which R uses in an English session.
_SYMBOLS = "\t\n\v\f\r _-–—,;:!?.'\u2018\u2019\"“”()[]{}@*/\\&#%`^°+±<=>|~−$£€"
_BEFORE_DIGITS = {ord(symbol): rank for rank, symbol in enumerate(_SYMBOLS)}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_UNDECOMPOSED = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ł": "l", "ħ": "h"}
_AS_BASE_LETTERS = {ord(letter): base + "\u0338" for letter, base in _UNDECOMPOSED.items()}


def label_of(value: object) -> str:
    """What R's as.character() gives, except that whole numbers keep all their digits."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating | Decimal):
        if math.isinf(value):
            return "Inf" if value > 0 else "-Inf"
        return str(int(value)) if value == int(value) else format_number(float(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, datetime.timedelta):
        return str(pd.Timedelta(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def english_order(label: str) -> tuple[str, tuple[int, ...], str]:
    """A sort key: letters first, then accents, then case, with lower case ahead."""
    letters = label.lower()
    accents: tuple[int, ...] = ()
    if not label.isascii():
        decomposed = unicodedata.normalize("NFKD", letters).translate(_AS_BASE_LETTERS)
        letters = "".join(c for c in decomposed if not unicodedata.combining(c))
        if letters != decomposed:
            accents = tuple(map(_accent_rank, decomposed))
    return letters.translate(_BEFORE_DIGITS), accents, label.swapcase()


def is_sorted(labels: Sequence[str]) -> bool:
    """Whether the labels are in the order that R or pandas gives to text when left to itself."""
    return list(labels) == sorted(labels) or list(labels) == sorted(labels, key=english_order)


def _accent_rank(character: str) -> int:
    if not unicodedata.combining(character):
        return 0
    return _ACCENTS.find(character) + 1 or ord(character)


def listed(items: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def row_name(position: int | np.integer) -> str:
    return f"row {position + 1} (counting from 1)"
