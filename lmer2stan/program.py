"""The Program that users get."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from .files import replacing
from .grammar import OptionError
from .transpiler import Compiled, Composition, Equation, Findings, explain, write_equation


def data_file_beside(path: str | os.PathLike[str]) -> Path:
    return Path(path).parent / f"{Path(path).stem}.data.json"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    compiled: Compiled
    findings: Findings
    arrays: Mapping[str, Any] | None  # These are the data, as numbers and numpy arrays.
    # It takes a pass over the data, which only an equation needs.
    find_composition: Callable[[], Composition] | None = field(default=None, kw_only=True)

    @property
    def code(self) -> str:
        return self.compiled.code

    @property
    def form(self) -> str:
        return self.compiled.plan.form

    @cached_property
    def data(self) -> dict[str, Any] | None:
        """The program's data, as the plain numbers and lists that Stan reads."""
        if self.arrays is None:
            return None
        return {k: v.tolist() if hasattr(v, "tolist") else v for k, v in self.arrays.items()}

    @property
    def priors(self) -> dict[str, str]:
        return dict(self.findings.priors)

    def explain(self) -> str:
        return explain(self.compiled, self.findings)

    def equation(self, priors: bool = False) -> Equation:
        """The model in multilevel notation, as LaTeX; with `priors`, those too."""
        if priors and self.find_composition is None:
            raise OptionError("The parameters and their default priors depend on data. Add them.")
        composition = None if self.find_composition is None else self.find_composition()
        return write_equation(self.compiled.model, composition, self.priors if priors else None)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the program and, if there are data, `NAME.data.json` beside it."""
        texts = {path: self.code}
        if self.data is not None:
            texts[data_file_beside(path)] = json.dumps(self.data) + "\n"
        with ExitStack() as files:
            for target, text in texts.items():
                files.enter_context(replacing(target)).write_text(text, encoding="utf-8")

    def __str__(self) -> str:
        return self.code

    def __repr__(self) -> str:
        return f"<Program, {self.form} form: {self.compiled.model.outline.formula.text.strip()}>"
