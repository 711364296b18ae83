from argparse import ArgumentParser, Namespace

from ..api import transpile
from ..files import check_writable
from ..program import data_file_beside
from .options import add_model_arguments, model_options, read_data
from .outputs import print_notes

SUMMARY = "Write the Stan program for an lme4 formula."


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser, needs_data=False)
    comment = "by default stdout; with DATA, the program's data go to FILE's name with .data.json"
    parser.add_argument("-o", "--output", metavar="FILE", help=comment)


def run(arguments: Namespace) -> int:
    beside = data_file_beside(arguments.output) if arguments.output and arguments.data else None
    check_writable(arguments.output, beside, data=arguments.data)
    program = transpile(arguments.formula, read_data(arguments), **model_options(arguments))
    if arguments.output is None:
        print(program.code, end="")
    else:
        program.write(arguments.output)
    print_notes(program.findings.notes)
    return 0
