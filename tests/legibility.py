"""Measure the text that a figure really draws."""

from unittest import mock

import numpy as np
from matplotlib.text import Text


def drawn_texts(figure):
    """Render a figure, and return each text that appears with its box in pixels."""
    found, draw = {}, Text.draw

    def noting(text, renderer):
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_window_extent(renderer)
        draw(text, renderer)

    with mock.patch.object(Text, "draw", noting):
        figure.draw_without_rendering()
    return found


def faults(figure, texts=None):
    """List the texts that are cut off, too small to read, or over another."""
    texts = texts or drawn_texts(figure)
    words = [text.get_text() for text in texts]
    low, high = np.reshape([box.get_points() for box in texts.values()], (-1, 2, 2)).swapaxes(0, 1)
    is_cut = ((low < -0.5) | (high > np.add(figure.bbox.size, 0.5))).any(axis=1)
    shared = np.minimum(high[:, None], high) - np.maximum(low[:, None], low)
    return [
        *(f"{words[i]!r} is cut off" for i in np.flatnonzero(is_cut)),
        *(f"{text.get_text()!r} is tiny" for text in texts if text.get_fontsize() < 6),
        *(
            f"{words[i]!r} is over {words[j]!r}"
            for i, j in np.argwhere(np.triu(shared.min(2) > 0, 1))
        ),
    ]
