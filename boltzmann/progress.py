"""Progress bars."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(progress: bool | None, total: float, label: str, unit: str) -> Any:
    """Make a bar on stderr: always, never, or (None) where a person watches, after a second."""
    if progress is not None:
        return tqdm(total=total, desc=label, unit=unit, disable=not progress)
    # A notebook's stderr is no terminal, but it does redraw a line.
    disable = False if "ipykernel" in sys.modules else None
    return tqdm(total=total, desc=label, unit=unit, disable=disable, delay=1, leave=False)
