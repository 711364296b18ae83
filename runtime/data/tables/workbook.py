"""Excel and OpenDocument workbooks. Their cells are typed by the same rules as a text file's."""

from collections.abc import Sequence
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ...support.extras import require
from .columns import TextCells, build_frame
from .header import SAMPLE_ROWS, LeadingRow, split_header
from .options import ReadOptions, choose_table


def read_workbook(path: Path, options: ReadOptions) -> pd.DataFrame:
    calamine = require("python_calamine", "excel")
    with path.open("rb") as file:
        workbook = calamine.CalamineWorkbook.from_filelike(file)
    merges = path.suffix.lower() != ".ods"  # calamine cannot see merged cells in those.
    sheets = {
        name: workbook.get_sheet_by_name(name, load_merged_cells=merges)
        for name in workbook.sheet_names
    }
    names = [name for name, sheet in sheets.items() if sheet.height or options.sheet is not None]
    sheet = sheets[choose_table(names, options.sheet, "sheet with data")]
    grid = sheet.to_python(skip_empty_area=False)  # The rows keep the numbers that Excel shows.

    mark = options.decimal or "."
    rows = (
        LeadingRow(k + 1, [_spelled(cell, mark) for cell in cells]) for k, cells in enumerate(grid)
    )
    filled = (row for row in rows if any(row.cells) and row.line >= (options.header or 1))
    header, data = split_header(list(islice(filled, SAMPLE_ROWS)), options)
    start = data[0].line - 1
    # A subject's name merged down its rows is stored in the first of them only.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
        for row in grid[top + 1 : bottom + 1] if top >= start else []:
            if left < len(row):
                row[left] = grid[top][left]
    columns = [_column(cells, options) for cells in zip(*grid[start:], strict=True)]
    return build_frame(header, columns, options, ",", mark)


def _spelled(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    return str(cell).strip()


def _column(cells: Sequence[Any], options: ReadOptions) -> "TextCells | pd.Series[Any]":
    text = pd.Series([_spelled(cell, options.decimal or ".") for cell in cells])
    missing = text.isin(options.missing)
    present = pd.Series(cells, dtype=object)[~missing]
    if len(present) and all(isinstance(cell, time) for cell in present):
        return present.reindex(text.index)
    if len(present) and all(isinstance(cell, date) for cell in present):
        return pd.to_datetime(text.mask(missing), format="ISO8601")
    return TextCells.of(text, options.missing)
