"""The command line's grammar."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

KINDS = ("full", "rbm", "semi")
TABLE_OPTIONS = (
    "on",
    "off",
    "drop",
    "missing",
    "header",
    "skip",
    "separator",
    "key",
    "categorical",
)
ALIGNMENT_OPTIONS = ("focus", "unknown", "gaps")
_WITH_GROUPS = ("compare", "train", "report", "edges", "network")
_TABLE_OUT = ".csv, .tsv, .xlsx, .npy, .npz or .fasta; by default CSV or FASTA on standard output"


class _Once(argparse.Action):
    """Store an option's value. argparse would let a second one silently take its place."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        if vars(namespace).setdefault("given", {}).setdefault(self.dest, value) != value:
            parser.error(f"{option} is given twice, but takes one value")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"boltzmann: error: {message}. See {self.prog} --help.\n")


def make_parser() -> argparse.ArgumentParser:
    """Describe all commands."""
    parser = _Parser(prog="boltzmann", description="Fit, compare and use Boltzmann machines.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *files: str) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if "model" in files:
            sub.add_argument("model", type=Path, help="a saved model")
        if "table" in files:
            _add_table(sub)
        if {"table", "alignment"} & set(files):
            _add_alignment(sub)
        if name in _WITH_GROUPS:
            sub.add_argument(
                "--groups",
                metavar="COLUMN",
                help="the column whose equal values mark dependent rows",
            )
        if name != "score":
            sub.add_argument(
                "--force", action="store_true", help="let --out replace a file of another kind"
            )
        sub.add_argument("--seed", type=int, help="by default a fresh one, which is reported")
        sub.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
        sub.add_argument("--json", action="store_true", help="print the result as JSON")
        sub.add_argument("--quiet", action="store_true", help="show no progress")
        return sub

    sub = command("compare", "Compare a full and a size-matched restricted machine.", "table")
    sub.add_argument("--test", type=Path, help="held-out rows; by default a random fifth")
    sub.add_argument("--seeds", type=int, default=3, help="fits per model (default 3)")
    sub.add_argument("--hidden", type=int, default=0, help="hidden units of the full machine")
    sub.add_argument("--out", type=Path, help="folder for the report, the table and the models")
    _add_training(sub)

    sub = command("train", "Train a model and save it.", "table")
    sub.add_argument("--model", choices=KINDS, default="full", dest="kind", help="(default full)")
    sub.add_argument(
        "--hidden", type=int, help="hidden units; by default none if full, and otherwise as many "
        "as give an RBM a full machine's size",
    )  # fmt: skip
    sub.add_argument("--out", type=Path, required=True, help="the model file")
    sub.add_argument(
        "--checkpoint", type=Path, help="keep the run's state here, and resume from it"
    )
    _add_training(sub)

    sub = command("sample", "Draw rows from a model, as a table in its file's coding.", "model")
    sub.add_argument("-n", "--rows", type=int, default=100, help="one chain each (default 100)")
    sub.add_argument("--sweeps", type=int, default=100, help="after each draw (default 100)")
    sub.add_argument("--out", type=Path, help=_TABLE_OUT)

    command("score", "Print the mean log-likelihood of a table, in nats per row.", "model", "table")

    sub = command("impute", "Fill a table's gaps with their likelier values.", "model", "table")
    choice = sub.add_mutually_exclusive_group()
    choice.add_argument(
        "--probabilities", action="store_true", help="write p(on), or that of each level"
    )
    choice.add_argument("--draw", action="store_true", help="fill with one random draw")
    sub.add_argument("--out", type=Path, help=_TABLE_OUT)

    sub = command("report", "Write an HTML report of a model on a table.", "model", "table")
    sub.add_argument("--test", type=Path, help="held-out rows")
    sub.add_argument("--out", type=Path, default=Path("report.html"), help="(default report.html)")

    sub = command("edges", "List a model's couplings with their intervals.", "model", "table")
    sub.add_argument(
        "--out", type=Path, help=".csv, .tsv or .xlsx; by default CSV on standard output"
    )

    sub = command("network", "Choose a sparse network by EBIC, and list its edges.", "table")
    sub.add_argument("--gamma", type=float, default=0.25, help="higher is sparser (default 0.25)")
    sub.add_argument("--out", type=Path, help="folder for the report, the edges and the model")

    sub = command("contacts", "Rank the pairs of an alignment's columns as contacts.", "alignment")
    sub.add_argument("table", type=Path, metavar="alignment", help="FASTA, A2M, A3M or Stockholm")
    sub.add_argument("--out", type=Path, help="folder for the report, the scores and the model")
    return parser


def _add_alignment(sub: Any) -> None:
    group = sub.add_argument_group("reading alignments")
    group.add_argument("--focus", metavar="NAME", help="the row that numbers the columns, or none")
    group.add_argument(
        "--unknown", choices=("drop", "gap", "missing"), help="rows with X, B or N (default drop)"
    )
    group.add_argument("--gaps", choices=("level", "missing"), help="(default level)")


def _add_table(sub: Any) -> None:
    sub.add_argument(
        "table", type=Path, help="text, .xlsx, .parquet, .npy, .npz, .mat or an alignment"
    )
    group = sub.add_argument_group("reading tables")
    many = {"nargs": "+", "action": "extend"}
    group.add_argument("--drop", metavar="COLUMN", help="names, or positions from 0", **many)
    group.add_argument(
        "--on",
        metavar="VALUE",
        action="append",
        help="with --off, another coding than 0/1 or y/n; repeat both for more codings",
    )
    group.add_argument("--off", metavar="VALUE", action="append", help="'' if a blank means off")
    group.add_argument("--missing", metavar="VALUE", help="marks of a gap besides NA and ?", **many)
    group.add_argument(
        "--categorical",
        action=argparse.BooleanOptionalAction,
        help="read values as levels; by default if most columns have four or more",
    )
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="if it is unclear")
    group.add_argument("--skip", type=int, metavar="LINES", help="lines to pass over first")
    group.add_argument("--separator", metavar="CHARACTER", help="'' for rows such as 0101101")
    group.add_argument("--key", help="the sheet, array, variable or zipped file to read")
    group.add_argument("--test-key", metavar="KEY", help="the same for --test")
    group.add_argument("--validation-key", metavar="KEY", help="the same for --validation")


def _add_training(sub: Any) -> None:
    sub.add_argument("--validation", type=Path, help="rows on which to choose the penalty")
    sub.add_argument("--epochs", type=float, help="by default it depends on the sizes")
