"""Hand out the lines of a text file, singly or by the block."""

from collections import deque
from collections.abc import Sequence
from typing import Self, TextIO

MAX_LINE = 2**25
_BLOCK_CHARACTERS = 2**17


class Lines:
    """An iterator over lines with their endings, which can take some back."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.waiting: deque[str] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if line := self.waiting.popleft() if self.waiting else self._rest_of_line(0):
            return line
        raise StopIteration

    def put_back(self, lines: Sequence[str]) -> None:
        """Make these the next lines."""
        self.waiting.extendleft(reversed(lines))

    def block(self) -> str:
        """Take many whole lines as one text, which is empty at the end of the file."""
        text = "".join(self.waiting) + self._file.read(_BLOCK_CHARACTERS)
        self.waiting.clear()
        return text + self._rest_of_line(len(text) - 1 - max(text.rfind("\n"), text.rfind("\r")))

    def _rest_of_line(self, n_read: int) -> str:
        rest = self._file.readline(MAX_LINE + 1)
        if n_read + len(rest) > MAX_LINE:
            raise ValueError(
                f"A line is longer than {MAX_LINE:,} characters, which is the limit. "
                "Put each example on a line of its own."
            )
        return rest
