"""Files as researchers save them, read into data frames."""

from .declared import declarations
from .formats import read_if_path, read_table

__all__ = ["declarations", "read_if_path", "read_table"]
