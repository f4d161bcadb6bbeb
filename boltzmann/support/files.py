"""Write files under fitting names, so that a crash or a full disk leaves the old ones whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from boltzmann.support.reliability import warn

PathLike = str | os.PathLike[str]

MODEL, TABLE, PAGE, SCORES = "a model", "a table", "an HTML report", "a file of scores"
# The endings that promise a format, by the kind of our files that keeps the promise.
_ENDINGS = {
    MODEL: ".bm .zip",
    TABLE: ".csv .tsv .xlsx .npy .npz .tab .txt",
    PAGE: ".html .htm",
    SCORES: ".txt",
    "others": ".7z .arrow .bz2 .doc .docx .feather .gif .gz .h5 .hdf5 .ipynb .jpeg .jpg .json "
    ".jsonl .mat .md .nc .ods .onnx .parquet .pdf .pickle .pkl .png .pq .py .rds .svg .tar "
    ".toml .xls .xlsm .xml .xz .yaml .yml .zst",
}


def check_ending(path: PathLike, kind: str, *, only_warn: bool = False) -> None:
    """Refuse a name whose ending promises another format than this kind of file has."""
    ending, own = Path(path).suffix.lower(), _ENDINGS[kind].split()
    if ending in own or ending not in " ".join(_ENDINGS.values()).split():
        return
    usual = ", ".join(own[:5]) if kind == TABLE else own[0]
    fault = f"{path} ends in {ending}, but is to hold {kind}. End its name in {usual}."
    if not only_warn:
        raise ValueError(fault)
    warn(fault, stacklevel=3)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` once the block ends without an error."""
    target = Path(path).resolve()  # writes through a link, and not over it
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist. Make it first.")
    if target.exists() and not target.is_file():
        raise IsADirectoryError(f"{path} is not a regular file. Give a file's name.")
    draft = _draft_in(target.parent, target.name)
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_in(folder: Path) -> Iterator[Path]:
    """Give a folder of drafts, which all move into `folder` if the block ends without an error.

    If one cannot be moved, the old files come back. Files of other names are not touched.
    """
    folder = folder.resolve()
    is_new = not folder.exists()
    drafts = _draft_in(folder.parent if is_new else folder, folder.name)
    drafts.mkdir(parents=True)
    try:
        yield drafts
        if is_new:
            drafts.rename(folder)
        else:
            _swap(drafts, folder)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def _swap(drafts: Path, folder: Path) -> None:
    names, old = sorted(os.listdir(drafts)), _draft_in(folder, "old")
    with ExitStack() as undo:
        old.mkdir()
        undo.callback(old.rmdir)  # which fails, and so keeps them, if any file is still there
        # All go out before any comes in, so that not even a kill leaves a mixture of two runs.
        for name in names:
            if (folder / name).is_file():
                shutil.copymode(folder / name, drafts / name)
                os.replace(folder / name, old / name)
                undo.callback(os.replace, old / name, folder / name)
        for name in names:
            os.replace(drafts / name, folder / name)
            undo.callback((folder / name).unlink)
        undo.pop_all()
    shutil.rmtree(old)


def _draft_in(folder: Path, name: str) -> Path:
    return folder / f".{name[:40]}.{secrets.token_hex(4)}.part"
