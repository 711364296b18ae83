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

# Each has SUMMARY, add_arguments(parser) and run(arguments) -> exit status.
_COMMANDS = {"fit": fit, "explain": explain, "equation": equation, "compare": compare}
_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words and words[0] in _COMMANDS:
        name, *words = words
        command = _COMMANDS[name]
        parser = argparse.ArgumentParser(prog=f"lmer2stan {name}", description=command.SUMMARY)
        command.add_arguments(parser)
    else:
        command, parser = emit, _main_parser()
        if words and words[0].isalpha():
            parser.error(
                f"{words[0]!r} is not a command.{suggest(words[0], _COMMANDS)} If it starts a "
                "formula, put the whole formula in single quotes."
            )
    arguments = parser.parse_intermixed_args(words)
    # As in the files that we write. A redirection on Windows could not hold every column's name.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A notebook's takes text as it is.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            status: int = command.run(arguments)
        sys.stdout.flush()
    except Error as error:
        print(f"lmer2stan: {error}", file=sys.stderr)
        return _FAILED if isinstance(error, EngineError) else _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except OSError as error:
        print(f"lmer2stan: {error}", file=sys.stderr)
        return _BAD_INPUT
    return status


def _main_parser() -> argparse.ArgumentParser:
    others = [f"  lmer2stan {name:<9} {command.SUMMARY}" for name, command in _COMMANDS.items()]
    status = "exit status: 0 done, 1 the sampling or the comparison failed its checks, 2 bad input"
    parser = argparse.ArgumentParser(
        prog="lmer2stan",
        description=emit.SUMMARY,
        epilog="\n".join(["other commands (each has its own --help):", *others, "", status]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"lmer2stan {__version__}")
    emit.add_arguments(parser)
    parser.usage = f"{parser.usage}\n       %(prog)s {'|'.join(_COMMANDS)} FORMULA DATA [options]"
    return parser
