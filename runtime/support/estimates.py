"""A data frame that prints all its columns, and the notes that say how to read it."""

from html import escape

import pandas as pd


class Estimates(pd.DataFrame):
    """A plain data frame would hide its middle columns, which are the estimates."""

    @property
    def _constructor(self) -> "type[Estimates]":
        return Estimates

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.attrs.get("notes", ()))

    def noting(self, *sentences: str) -> "Estimates":
        """Add sentences that are printed under the table, and under any selection from it."""
        self.attrs["notes"] = (*self.notes, *sentences)
        return self

    def __repr__(self) -> str:
        table, heading = pd.DataFrame(self), ""
        if list(table.columns).count("quantity") == 1 and table.shape[1] > 1:
            quantities = {str(quantity) for quantity in table["quantity"]}
            if len(quantities) == 1:
                table, heading = table.drop(columns="quantity"), f"quantity: {quantities.pop()}\n"
        with pd.option_context("display.max_columns", None, "display.expand_frame_repr", False):
            return "\n".join([heading + repr(table), *self.notes])

    def _repr_html_(self) -> str:
        table = self.to_html(max_rows=pd.get_option("display.max_rows"), notebook=True)
        return table + "".join(f"<p>{escape(note)}</p>" for note in self.notes)
