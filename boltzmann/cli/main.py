"""Run a command: results on stdout, progress and one-line errors on stderr."""

import json
import math
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from boltzmann.cli import commands
from boltzmann.cli.parser import TABLE_OPTIONS, make_parser

_EXPECTED = ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError, ArithmeticError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            text, facts = getattr(commands, arguments.command)(arguments)
        print(
            json.dumps(_finite(facts), indent=2, default=str) if arguments.json else text,
            flush=True,
        )
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    except BrokenPipeError:
        # The reader has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except _EXPECTED as error:
        if isinstance(error, OSError) and error.filename:
            _say("error", f"{error.filename}: {error.strerror}.")
        else:
            _say("error", error)
        return 1
    return 0


def _say(kind: str, message: object) -> None:
    print(f"boltzmann: {kind}: {_as_flags(' '.join(str(message).split()))}", file=sys.stderr)


def _as_flags(message: str) -> str:
    """Spell the table reader's advice as the options of the command line."""
    message = message.replace("header=False", "--no-header").replace("header=True", "--header")
    message = re.sub(
        r"\b(drop|missing)=\[(.*?)\]", lambda m: f"--{m[1]} {m[2].replace(', ', ' ')}", message
    )
    message = re.sub(r", off=", " --off ", message)
    message = re.sub(rf"(?<= )({'|'.join(TABLE_OPTIONS)})=", r"--\1 ", message)
    return message.replace("--key .", "--key.")


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {str(key): _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
