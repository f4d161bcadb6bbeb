"""Split many plain lines at once with NumPy, which makes no Python object per cell."""

import re

import numpy as np

from boltzmann.tables.cells import Block

# A cell of up to seven bytes is its own key, padded with bytes of 255, which UTF-8 never has.
# That leaves the small numbers free to stand for longer cells.
_KEY_BYTES = 8
_PADDING = np.array([2**64 - 256**length for length in range(_KEY_BYTES + 1)], np.uint64)
_SIMPLE = re.compile(r'"[^"]*"|(?! )[^"]*')


def split_block(lines: list[str], first_number: int, separator: str, width: int) -> Block | None:
    """Split lines of `width` cells, or return None if any needs more care than that."""
    import pandas as pd

    text = "".join(lines)
    text = text.replace("\r\n", "\n") if "\r" in text else text
    if "\r" in text or width < 2:
        return None
    raw = (text if text.endswith("\n") else f"{text}\n").encode() + bytes(_KEY_BYTES)
    octets = np.frombuffer(raw, np.uint8)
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
    return Block(range(first_number, first_number + len(lines)), texts, codes.reshape(-1, width))
