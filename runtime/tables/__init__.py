"""Files as researchers save them, read into data frames."""

from .columns import MERGED_SPELLINGS
from .formats import read_if_path, read_table

__all__ = ["MERGED_SPELLINGS", "read_if_path", "read_table"]
