"""The arguments that the commands share, and their translation into the library's options."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from typing import Any

from ..api import ModelOptions, SamplerOptions
from ..grammar import OptionError, parse_model
from ..transpiler import FAMILIES, FORMS

_FILE_OPTIONS = ("sep", "decimal", "encoding", "na", "header", "sheet", "text")
_BRMS_PRIOR = re.compile(r"\s*(c\(\s*)?(brms::)?(set_prior|prior|prior_string)\(")


def add_model_arguments(parser: ArgumentParser, needs_data: bool = True) -> None:
    parser.usage = f"%(prog)s FORMULA {'DATA' if needs_data else '[DATA]'} [options]"
    parser.add_argument("formula", metavar="FORMULA", help='as for lme4 or brms: "y ~ x + (x | g)"')
    parser.add_argument("data", metavar="DATA", nargs=None if needs_data else "?", help="a table")
    model = parser.add_argument_group("model").add_argument
    model("--family", metavar="NAME", help=", ".join(FAMILIES))
    model("--link", metavar="NAME", help="by default the family's usual one")
    model("--ziformula", metavar="FORMULA", help='as for glmmTMB: "~ x"')
    model("--dispformula", metavar="FORMULA", help='as for glmmTMB: "~ x"')
    model("--weights", metavar="COLUMN", help="a column, or an expression")
    model("--offset", metavar="COLUMN", help="a column, or an expression")
    model("--contrast", metavar="COLUMN=CODING", action="append", help="such as f=contr.sum")
    comment = 'such as "Days=normal(0,10)", or brms\'s "prior(normal(0,10), class = b)"'
    model("--prior", metavar="NAME=PRIOR", action="append", help=comment)
    model("--prior-only", action="store_true", default=None, help="leave the likelihood out")
    model("--form", metavar="NAME", choices=FORMS, help=", ".join(FORMS))
    file = parser.add_argument_group("reading DATA, where it is ambiguous").add_argument
    file("--sep", help="one character, tab or blanks")
    file("--decimal", help="a point or a comma")
    file("--encoding", help="by default UTF-8")
    file("--na", action="append", metavar="TEXT", help="another marker of missing values")
    file("--header", type=_line_or_none, metavar="LINE", help="the names' line, from 1, or none")
    file("--sheet", type=_number_or_name, help="a name, or a number from 1")
    comment = "keep its spelling, as for ids like 1.10"
    file("--text", action="append", metavar="COLUMN", help=comment)


def add_sampler_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("sampler").add_argument
    add("--chains", type=int, metavar="N", help="4")
    add("--draws", type=int, metavar="N", help="1000 for each chain")
    add("--warmup", type=int, metavar="N", help="by default chosen for the program")
    add("--seed", type=int, metavar="N", help="by default drawn, and printed")
    add("--cores", type=int, metavar="N", help="by default all")
    add("--engine", metavar="NAME", help="stanli, the default where it is installed, or cmdstan")
    add("--adapt-delta", type=float, metavar="P", help="of the first run; reruns may raise it")
    add("--max-treedepth", type=int, metavar="N", help="10; reruns may raise it")
    comment = "show no bar or reruns"
    add("--no-progress", dest="progress", action="store_false", default=None, help=comment)


def model_options(arguments: Namespace) -> ModelOptions:
    pairs = {
        # A parameter's name may hold an =, but a prior or a coding never does.
        "contrasts": _pairs("--contrast", arguments.contrast),
        "priors": _priors(arguments.prior),
    }
    options: ModelOptions = _given(vars(arguments) | pairs, ModelOptions.__annotations__)
    return options


def sampler_options(arguments: Namespace) -> SamplerOptions:
    options: SamplerOptions = _given(vars(arguments), SamplerOptions.__annotations__)
    return options


def read_data(arguments: Namespace) -> Any:
    if arguments.data is None:
        refuse(arguments, ("contrast", *_FILE_OPTIONS), "applies only with DATA")
        return None
    parse_model(arguments.formula)  # This comes first, since the two may have been swapped.
    from ..runtime import read_table

    return read_table(arguments.data, **_given(vars(arguments), _FILE_OPTIONS))


def refuse(arguments: Namespace, names: tuple[str, ...], reason: str) -> None:
    """An option that would have no effect is an error."""
    for name in _given(vars(arguments), names):
        raise OptionError(f"--{name.replace('_', '-')} {reason}.")


def _priors(given: list[str] | None) -> Mapping[str, str] | str | None:
    are_calls = [bool(_BRMS_PRIOR.match(text)) for text in given or ()]
    if not any(are_calls):
        return _pairs("--prior", given)
    if not all(are_calls):
        raise OptionError("Give each --prior as NAME=PRIOR, or each as brms's call, but not both.")
    return " + ".join(given or ())


def _given(values: dict[str, Any], names: Any) -> Any:
    return {name: values[name] for name in names if values.get(name) is not None}


def _pairs(flag: str, items: list[str] | None) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for item in items or []:
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name:
            raise OptionError(f"{flag} takes NAME=VALUE, not {item!r}.")
        if pairs.setdefault(name, value) != value:
            raise OptionError(f"{flag} is given twice for {name!r}.")
    return pairs or None


def _line_or_none(text: str) -> int | bool:
    if text.lower() in ("none", "false"):
        return False
    if not text.isdecimal():
        raise ArgumentTypeError(f"give the number of the names' line, or none, not {text!r}")
    return int(text)


def _number_or_name(text: str) -> int | str:
    return int(text) if text.isdecimal() else text
