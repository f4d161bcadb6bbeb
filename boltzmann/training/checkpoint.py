"""Keep a training run on disk, so that it can go on after being killed."""

import hashlib
import time
from pathlib import Path
from typing import Any

from boltzmann.models import storage
from boltzmann.support.arguments import real_number
from boltzmann.support.files import MODEL, PathLike, check_ending


class Checkpoint:
    """Where and how often `train` saves its whole state.

    If the file exists, the same call resumes from it and gives the bit-identical result.
    `load` reads the model in it.

    Parameters
    ----------
    path : str or path
    seconds : float
        The time between saves. A run also saves when it starts, ends or is interrupted.
    notes : dict, optional
        Anything that fits JSON, to keep in the file's header.
    """

    def __init__(
        self, path: PathLike, seconds: float = 30.0, *, notes: dict[str, Any] | None = None
    ) -> None:
        check_ending(path, MODEL, only_warn=True)
        self.notes = notes or {}
        self.path, self.seconds = Path(path), real_number("seconds", seconds)

    def __repr__(self) -> str:
        return f"Checkpoint({str(self.path)!r}, seconds={self.seconds:g})"


class Keeper:
    """One run's use of a checkpoint."""

    def __init__(self, checkpoint: Checkpoint | PathLike) -> None:
        self._where = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
        self._saved_at, self._call = -float("inf"), ""
        #: What the file held when the run began, if there was one.
        self.found = storage.read(self._where.path) if self._where.path.exists() else None
        if self.found and "call" not in self.found.notes:
            raise FileExistsError(
                f"{self._where.path} holds a saved model, not a checkpoint. Choose another path."
            )

    def belongs_to(self, *description: Any) -> None:
        """Refuse a file that another call wrote, rather than resume or overwrite it."""
        self._call = hashlib.sha256(repr(description).encode()).hexdigest()
        if self.found and self.found.notes["call"] != self._call:
            raise FileExistsError(
                f"The checkpoint {self._where.path} is of a run with another model, data, seed or "
                "settings. Repeat that call, choose another path, or delete the file."
            )

    @property
    def is_due(self) -> bool:
        """Whether it is time to save."""
        return time.monotonic() - self._saved_at >= self._where.seconds

    def save(self, contents: storage.Contents) -> None:
        """Replace the file."""
        storage.write(
            contents._replace(notes=self._where.notes | contents.notes | {"call": self._call}),
            self._where.path,
        )
        self._saved_at = time.monotonic()
