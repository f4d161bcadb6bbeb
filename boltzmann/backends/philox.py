"""The random number generator, for the scalars of a GPU and the vectors of a CPU alike."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

LOW, HALF = np.uint64(0xFFFFFFFF), np.uint64(32)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)


@register_jitable(forceinline=True)
def _round(state: Any) -> Any:
    c0, c1, c2, c3, k0, k1 = state
    p0, p1 = (c0 & LOW) * _MULTIPLIERS[0], (c2 & LOW) * _MULTIPLIERS[1]
    mixed0, mixed2 = (p1 >> HALF) ^ (c1 ^ k0), (p0 >> HALF) ^ (c3 ^ k1)
    return mixed0, p1, mixed2, p0, k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]


@register_jitable(forceinline=True)
def philox(c0: Any, c1: Any, c2: Any, c3: Any, key: Any) -> Any:
    """Compute Philox4x32-10 (Salmon et al. 2011) on 32-bit values held in 64 bits.

    The width lets one multiplication give both halves of a product. The upper halves of the
    results are left-overs, and callers drop them.
    """
    # Written out, so that the compiler can lift what chains share out of the loop over them.
    state = _round(_round(_round(_round(_round((c0, c1, c2, c3, key & LOW, key >> HALF))))))
    return _round(_round(_round(_round(_round(state)))))[:4]


@register_jitable(forceinline=True)
def sweep_words(sweep: int, purpose: int) -> Any:
    """Make the last two words of a counter."""
    return np.uint64(sweep), np.uint64(purpose | (sweep >> 32 << 8))
