"""Split many plain lines at once, with no Python object per cell."""

import re

import numpy as np

from boltzmann.backends.cpu.cell_codes import NEWLINE, SPAN, new_register, number_cells
from boltzmann.tables.cells import Block

_SIMPLE = re.compile(r'"[^"]*"|(?! )[^"]*')


def split_block(text: str, first_number: int, separator: str, width: int) -> Block | None:
    """Split lines of `width` cells, or return None if any needs more care than that."""
    text = text.replace("\r\n", "\n") if "\r" in text else text
    if "\r" in text or width < 2:
        return None
    raw = (text if text.endswith("\n") else f"{text}\n").encode() + bytes(SPAN)
    octets, words = np.frombuffer(raw, np.uint8), np.ndarray(len(raw) - 8, "<u8", raw, strides=1)
    n_lines = int(np.count_nonzero(octets == NEWLINE))
    if n_lines * width > len(raw):
        return None
    codes, register = np.empty((width, n_lines), np.uint16), new_register()
    ends = np.empty(len(raw), np.uint32)
    if not number_cells(codes, register, ends, octets, words, ord(separator)):
        return None
    texts = [raw[start:stop].decode() for start, stop in register.entries()]
    if '"' in text:
        if not all(map(_SIMPLE.fullmatch, texts)):
            return None
        texts = [each.strip('"') for each in texts]
    if separator == " " and not all(each.split() == [each] for each in texts):
        return None
    return Block(range(first_number, first_number + n_lines), texts, codes)
