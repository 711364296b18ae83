from argparse import ArgumentParser, Namespace

from ..api import design, make_job, transpile
from .options import add_model_arguments, model_options, read_data, refuse
from .outputs import print_notes

SUMMARY = "Write the model in multilevel notation, as LaTeX."


def add_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser, needs_data=False)
    comment = "add a line for each prior"
    parser.add_argument("--priors", dest="with_priors", action="store_true", help=comment)


def run(arguments: Namespace) -> int:
    refuse(arguments, ("form", "prior_only"), "does not change the equation")
    if not arguments.with_priors:
        refuse(arguments, ("prior",), "shows in the equation only with --priors")
    with_priors, data = arguments.with_priors, read_data(arguments)
    options = model_options(arguments)
    if data is None:
        print(transpile(arguments.formula, **options).equation(with_priors))
        return 0
    job = make_job(design(arguments.formula, data, **options), options)
    print(job.equation(with_priors))
    print_notes(job.problem.design.notes)
    return 0
