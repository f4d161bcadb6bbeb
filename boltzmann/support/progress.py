"""Progress bars."""

import sys
from typing import Any

from tqdm import tqdm

_SHARE_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"


def progress_bar(progress: bool | None, label: str, total: int = 1, unit: str | None = None) -> Any:
    """Make a bar on stderr: always, never, or (None) where a person watches, after a second.

    With no `unit` it shows only the share that is done.
    """
    # Shares that add up to 1 can round to a little more, about which tqdm would warn.
    style = (
        {"total": total, "unit": unit} if unit else {"total": 1 + 1e-6, "bar_format": _SHARE_FORMAT}
    )
    if sys.stderr is None:  # as under pythonw
        progress = False
    if progress is not None:
        return tqdm(desc=label, disable=not progress, **style)
    # A notebook's stderr is no terminal, but it does redraw a line.
    disable = False if "ipykernel" in sys.modules else None
    return tqdm(desc=label, disable=disable, delay=1, leave=False, **style)
