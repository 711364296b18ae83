"""The command line. Results go to stdout, progress and notices to stderr."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .. import __version__
from ..grammar import EngineError, Error, suggest
from . import compare, emit, equation, explain, fit
from .parser import Parser

# Each has SUMMARY, add_arguments(parser) and run(arguments) -> exit status.
_COMMANDS = {"fit": fit, "explain": explain, "equation": equation, "compare": compare}
_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130
_DOUBLE_QUOTES = "\nIn cmd.exe, single quotes do not group words. Use double quotes."


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # A shell that takes single quotes would have removed them.
    hint = _DOUBLE_QUOTES if any(word.startswith("'") for word in words) else ""
    try:
        return _run(words)
    except Error as error:
        print(f"lmer2stan: {error}{hint}", file=sys.stderr)
        return _FAILED if isinstance(error, EngineError) else _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        print("lmer2stan: The memory ran out before the work was done.", file=sys.stderr)
        return _FAILED
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        return _FAILED
    except OSError as error:
        cause = ": ".join(str(part) for part in (error.strerror or error, error.filename) if part)
        print(f"lmer2stan: The output is incomplete. {cause}.", file=sys.stderr)
        return _BAD_INPUT
    finally:
        _settle_stdout()


def _run(words: list[str]) -> int:
    if words and words[0] in _COMMANDS:
        name, *words = words
        command = _COMMANDS[name]
        parser = Parser(prog=f"lmer2stan {name}", description=command.SUMMARY)
        command.add_arguments(parser)
    else:
        command, parser = emit, _main_parser()
        if words and words[0].isalpha():
            parser.error(
                f"{words[0]!r} is not a command.{suggest(words[0], _COMMANDS)} If it starts a "
                "formula, put the whole formula in double quotes."
            )
    arguments = parser.parse_intermixed_args(words)
    # Windows would give a redirection an encoding that cannot hold every column's name.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A notebook's takes text as it is.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        status: int = command.run(arguments)
    sys.stdout.flush()
    return status


def _settle_stdout() -> None:
    """What cannot be written is dropped, or Python would try again at exit and print the error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _main_parser() -> Parser:
    others = [f"  lmer2stan {name:<9} {command.SUMMARY}" for name, command in _COMMANDS.items()]
    status = "exit status: 0 done, 1 the fit or the comparison failed, 2 bad input or output"
    parser = Parser(
        prog="lmer2stan",
        description=emit.SUMMARY,
        epilog="\n".join(["other commands (each has its own --help):", *others, "", status]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"lmer2stan {__version__}")
    emit.add_arguments(parser)
    parser.usage = f"{parser.usage}\n       %(prog)s {'|'.join(_COMMANDS)} FORMULA DATA [options]"
    return parser
