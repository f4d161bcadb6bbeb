"""Run a command: results on stdout, progress and one-line errors on stderr."""

import ast
import io
import json
import os
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from boltzmann.cli import commands
from boltzmann.cli.parser import TABLE_OPTIONS, make_parser
from boltzmann.tables.options import as_list

_EXPECTED = ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError, ArithmeticError
_LITERAL = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+|\.\.\.)"""
_ADVICE = re.compile(
    rf"(?:,? |^)(on|off|drop|missing)=({_LITERAL}|\[{_LITERAL}(?:, {_LITERAL})*\])"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    # With standard error closed, `print` would send the notices to standard output.
    with redirect_stderr(sys.stderr or io.StringIO()):
        return _run(argv)


def _run(argv: Sequence[str] | None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            text, facts = getattr(commands, arguments.command)(arguments)
        if arguments.json:
            # JSON has no NaN or infinity, so they become null.
            facts = json.loads(json.dumps(facts, default=str), parse_constant=lambda _: None)
            text = json.dumps(facts, indent=2)
        if text:
            print(text, flush=True)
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
    print(f"boltzmann: {kind}: {' '.join(_as_flags(str(message)).splitlines())}", file=sys.stderr)


def _as_flags(message: str) -> str:
    """Spell the table reader's advice as the options of the command line."""
    message = message.replace("header=False", "--no-header").replace("header=True", "--header")
    message = message.replace("categorical=True", "--categorical")
    message = re.sub(r"unknown='(gap|missing)'", r"--unknown \1", message)
    message = _ADVICE.sub(_as_flag, message).lstrip()
    message = re.sub(rf"(?<= )({'|'.join(TABLE_OPTIONS)})=", r"--\1 ", message)
    return message.replace("--key .", "--key.")


def _as_flag(advice: re.Match[str]) -> str:
    """Spell one option so that a shell and argparse pass its values on as they are."""
    flag, values = f" --{advice[1]}", as_list(ast.literal_eval(advice[2]))
    words = [_shell_word(value) for value in values]
    if any(re.match(r"-(?!\d+$).", str(value)) for value in values):
        return "".join(f"{flag}={word}" for word in words)
    if advice[1] in ("on", "off"):
        return "".join(f"{flag} {word}" for word in words)
    return " ".join([flag, *words])


def _shell_word(value: Any) -> str:
    if not isinstance(value, str):
        return "..." if value is ... else str(value)
    return shlex.quote(value) if "'" in value else f"'{value}'"
