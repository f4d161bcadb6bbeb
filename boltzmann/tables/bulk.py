"""Split many plain lines at once with NumPy, which makes no Python object per cell."""

import re
from typing import Any

import numpy as np

from boltzmann.tables.cells import Block

# A cell of up to seven bytes is its own key, padded with bytes of 255, which UTF-8 never has.
# That leaves the small numbers free to stand for longer cells.
_KEY_BYTES = 8
_PADDING = np.array([2**64 - 256**length for length in range(_KEY_BYTES + 1)], np.uint64)
_ASCII = list(map(chr, range(128)))
_SIMPLE = re.compile(r'"[^"]*"|(?! )[^"]*')


def split_block(lines: list[str], first_number: int, separator: str, width: int) -> Block | None:
    """Split lines of `width` cells, or return None if any needs more care than that."""
    import pandas as pd

    text = "".join(lines)
    text = text.replace("\r\n", "\n") if "\r" in text else text
    if "\r" in text or width < 2:
        return None
    raw = (text if text.endswith("\n") else f"{text}\n").encode() + bytes(_KEY_BYTES)
    octets, numbers = np.frombuffer(raw, np.uint8), range(first_number, first_number + len(lines))
    if (
        codes := _single_characters(octets[:-_KEY_BYTES], separator, len(lines), width)
    ) is not None:
        return Block(numbers, _ASCII, codes)
    ends = np.flatnonzero((octets == ord(separator)) | (octets == ord("\n")))
    if len(ends) != len(lines) * width or (octets[ends[width - 1 :: width]] != ord("\n")).any():
        return None
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths, words = ends - starts, np.ndarray(len(raw) - _KEY_BYTES, "<u8", raw, strides=1)
    keys = words[starts] | _PADDING.take(lengths, mode="clip")
    long = np.flatnonzero(lengths >= _KEY_BYTES)
    bounds = zip(starts[long].tolist(), ends[long].tolist(), strict=True)
    keys[long], long_cells = pd.factorize(np.array([raw[a:b] for a, b in bounds], object))
    codes, distinct = pd.factorize(keys, size_hint=64)
    texts = [
        (long_cells[key] if key < len(long) else key.to_bytes(8, "little").rstrip(b"\xff")).decode()
        for key in distinct.tolist()
    ]
    if '"' in text:
        if not all(map(_SIMPLE.fullmatch, texts)):
            return None
        texts = [each.strip('"') for each in texts]
    if separator == " " and not all(each.split() == [each] for each in texts):
        return None
    return Block(numbers, texts, codes.reshape(-1, width))


def _single_characters(octets: Any, separator: str, n_lines: int, width: int) -> Any:
    """Return the cells of lines such as ``0,1,?``, which most large files have, or else None."""
    if len(octets) != 2 * n_lines * width:
        return None
    cells, marks = (octets[at::2].reshape(n_lines, width).copy() for at in (0, 1))
    is_plain = (cells > ord('"')) & (cells < 128) & (cells != ord(separator))
    is_parted = (marks[:, :-1] == ord(separator)).all() and (marks[:, -1] == ord("\n")).all()
    return cells if is_parted and is_plain.all() else None
