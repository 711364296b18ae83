"""A folder of finished results, a file each, named by their tasks' fingerprints."""

import json
import os
from dataclasses import asdict

import numpy as np

from lmer2stan.files import check_writable, full_path, replacing
from lmer2stan.grammar import OptionError

from .tasks import SUMMARY_COLUMNS, TaskResult


class ResultStore:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike) or folder == "":
            raise OptionError(f"output must be the path of a folder, not {folder!r}.")
        self.folder = full_path(folder)
        self._seed_file = self.folder / "lmer2stan-seed.txt"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OptionError(
                f"Cannot keep the results in {folder}, which must be a folder: {error.strerror}."
            ) from None
        check_writable(self._seed_file)

    def last_seed(self) -> int | None:
        try:
            return int(self._seed_file.read_text())
        except (OSError, ValueError):
            return None

    def keep_seed(self, seed: int) -> None:
        with replacing(self._seed_file) as partial:
            partial.write_text(f"{seed}\n")

    def find(self, fingerprint: str) -> TaskResult | None:
        """A damaged file counts as missing."""
        try:
            fields = json.loads((self.folder / f"{fingerprint}.json").read_bytes())
            shape = len(fields["parameters"]), len(SUMMARY_COLUMNS)
            return TaskResult(
                parameters=tuple(fields["parameters"]),
                summary=np.array(fields["summary"], dtype=float).reshape(shape),
                notes=tuple(fields["notes"]),
                **{name: fields[name] for name in ("ok", "rows", "divergences")},
            )
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def keep(self, fingerprint: str, result: TaskResult) -> None:
        with replacing(self.folder / f"{fingerprint}.json") as partial:
            partial.write_text(json.dumps(asdict(result) | {"summary": result.summary.tolist()}))
