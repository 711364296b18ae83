"""Finding the column names among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lmer2stan.grammar import DataError

from .numbers import looks_numeric, mostly_numeric
from .options import ReadOptions

SAMPLE_ROWS = 60
NO_ROWS = "It has no rows of data."


@dataclass(frozen=True)
class LeadingRow:
    """A row that is not empty. Its cells have lost their padding."""

    line: int
    cells: list[str]

    def __str__(self) -> str:
        return f"line {self.line} ({', '.join(self.cells)[:60]})"


def usual_width(rows: Sequence[LeadingRow]) -> int:
    # Counting from the end lets the data win a tie with titles.
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def split_header(
    rows: Sequence[LeadingRow], options: ReadOptions
) -> tuple[list[str], Sequence[LeadingRow]]:
    """The names, and the rows under them. With the header option, `rows` start at that line."""
    if not rows:
        raise DataError(NO_ROWS if not options.header else _nothing_on(options.header))
    if options.header == 0:
        return [f"V{k + 1}" for k in range(len(rows[0].cells))], rows
    if options.header and rows[0].line != options.header:
        raise DataError(_nothing_on(options.header))
    position = 0 if options.header else _header_position(rows, options.missing)
    if position + 1 == len(rows):
        raise DataError(NO_ROWS)
    return rows[position].cells, rows[position + 1 :]


def _nothing_on(line: int) -> str:
    return f"Line {line} is empty. The header option counts every line of the file, from 1."


def _header_position(rows: Sequence[LeadingRow], missing: frozenset[str]) -> int:
    width = usual_width(rows)
    body = [row.cells for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    values = [
        [cell for cell in column if cell not in missing] for column in zip(*body, strict=True)
    ]
    numeric = [k for k, cells in enumerate(values) if mostly_numeric(cells)]
    used = sum(map(bool, values))

    def numbers_in(row: LeadingRow) -> list[bool]:
        cells = [row.cells[k] for k in numeric] if len(row.cells) == width else []
        return [looks_numeric(cell) for cell in cells if cell not in missing]

    def rank(row: LeadingRow) -> tuple[bool, int]:
        filled = sum(cell not in missing for cell in row.cells)
        wide = width - 1 <= len(row.cells) and filled <= width and 2 * filled >= used
        return wide and not any(numbers_in(row)), filled if wide else 0

    first_data = next((k for k, row in enumerate(rows) if set(numbers_in(row)) == {True}), None)
    if first_data is None:
        return next((k for k, row in enumerate(rows) if 2 * rank(row)[1] > used), 0)
    if first_data == 0:
        raise DataError(
            f"The first row, {rows[0]}, holds numbers and not column names. Set the header "
            "option to the line with the names, or to False if there is none."
        )
    best = max(map(rank, rows[:first_data]))
    *earlier, last = [k for k in range(first_data) if rank(rows[k]) == best]
    if not earlier or rows[last].line - rows[earlier[-1]].line > 1 or not best[1]:
        return last  # Whatever stands apart above it is a title.
    if not best[0] or _shares_labels(rows[last], rows[first_data:]):
        return earlier[0]
    raise DataError(
        f"The column names could be on {rows[earlier[-1]]} or on {rows[last]}. "
        "Set the header option to the right line, and delete any line of units under it."
    )


def _shares_labels(row: LeadingRow, data: Sequence[LeadingRow]) -> bool:
    """A row of data with a stray n/a shares labels with other rows. A row of names does not."""
    others = (other.cells for other in data if other.cells != row.cells)
    return any(a and a == b for cells in others for a, b in zip(row.cells, cells, strict=False))
