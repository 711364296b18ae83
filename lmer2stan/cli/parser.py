"""argparse, changed so that it ignores nothing and its refusals are like our others."""

import sys
from argparse import Action, ArgumentParser, Namespace
from typing import Any, NoReturn

from ..grammar import OptionError


class Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise OptionError(message)


class _StoreOnce(Action):
    """argparse would keep only the last of `--offset a --offset b`."""

    is_given = False

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None
    ) -> None:
        if flag and self.is_given and value != getattr(namespace, self.dest):
            parser.error(f"{flag} is given twice, but takes one value.")
        self.is_given = True
        setattr(namespace, self.dest, value)
