from argparse import SUPPRESS, ArgumentParser, Namespace

from ..comparing import compare
from ..files import check_writable
from ..grammar import OptionError
from .options import (
    add_model_arguments,
    add_sampler_arguments,
    model_options,
    read_data,
    sampler_options,
)
from .outputs import as_csv, as_json, print_notes, try_to_write

SUMMARY = "Fit the model and hold it against lme4, or else glmmTMB; exit 1 if they disagree."

_THRESHOLDS = {
    "max_distance": "of a coefficient from lme4's, in posterior sds; 0.5",
    "interval": "the central posterior interval that must hold lme4's other estimates; 0.99",
    "max_bias": "the share of an estimate that Laplace's approximation may be off by; 0.5",
}


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    add_sampler_arguments(parser)
    add = parser.add_argument_group("comparison").add_argument
    add("--reference", metavar="FILE", help="take lme4's estimates from this file, not from R")
    add("--save-reference", metavar="FILE", help="write them, for a machine without R")
    for name, meaning in _THRESHOLDS.items():
        add(f"--{name.replace('_', '-')}", type=float, default=SUPPRESS, metavar="X", help=meaning)
    add("--format", choices=("text", "csv", "json"), default="text")


def run(arguments: Namespace) -> int:
    check_writable(arguments.save_reference, data=arguments.data)
    result = compare(
        arguments.formula,
        read_data(arguments),
        reference=arguments.reference,
        **{name: value for name, value in vars(arguments).items() if name in _THRESHOLDS},
        **model_options(arguments),
        **sampler_options(arguments),
    )
    refusal = try_to_write(result.save_reference, arguments.save_reference)
    if arguments.format == "text":
        print(result)
    elif arguments.format == "json":
        print(as_json(result.to_dict()), end="")
    else:
        print(as_csv(result.table.reset_index()), end="")
        print_notes([*result.notes, result.conclusion])
    if refusal:
        raise OptionError(refusal)
    return 0 if result.ok else 1
