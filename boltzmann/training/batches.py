"""Cut data into batches on a device. A batch depends only on the seed and its number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.interface import Array, Backend
from boltzmann.data import Rows
from boltzmann.noise import Purpose, Stream

# Batches are gathered a slab at a time, so that a device sees few transfers.
_SLAB_WORDS = 2**20
#: Packed data up to this size stays on the device; anything larger streams in slabs.
RESIDENT_BYTES = 2**28


class Batch(NamedTuple):
    """Packed visible rows on the device."""

    on: Array
    missing: Array | None


class Batches:
    """The batches of successive epochs.

    An epoch's batches differ in size by one row at most. A last batch of a few left-over rows
    would take a full-sized step on a very noisy gradient.
    """

    def __init__(
        self, backend: Backend, rows: Rows, batch_size: int, seed: int, shuffle: bool = True
    ) -> None:
        self.n_rows = len(rows.on)
        self.per_epoch = -(-self.n_rows // batch_size)
        self.largest = -(-self.n_rows // self.per_epoch)
        self._backend, self._shuffle = backend, shuffle
        self._stream = Stream.of(seed, Purpose.SHUFFLE)
        self._is_resident = rows.on.nbytes <= RESIDENT_BYTES
        self._source = [
            backend.to_device(bits) if self._is_resident else bits
            for bits in (rows.on, rows.missing)
            if bits is not None
        ]
        self._per_slab = max(1, min(256, _SLAB_WORDS // (self.largest * rows.on.shape[1])))
        self._slab_number, self._slab = -1, Batch(None, None)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, update: int) -> Batch:
        number = update // self._per_slab
        first = self._position(number * self._per_slab)
        if number != self._slab_number:
            last = self._position((number + 1) * self._per_slab)
            self._slab_number, self._slab = number, self.gather(self._indices(first, last))
        rows = slice(self._position(update) - first, self._position(update + 1) - first)
        on, missing = self._slab
        return Batch(on[rows], None if missing is None else missing[rows])

    def random(self, n_rows: int, generator: np.random.Generator) -> Batch:
        """Draw rows with replacement."""
        return self.gather(generator.integers(self.n_rows, size=n_rows))

    def gather(self, indices: NDArray[np.int64]) -> Batch:
        """Fetch rows by number."""
        to_device = self._backend.to_device
        if self._is_resident:
            parts = [bits.take(to_device(indices), axis=0) for bits in self._source]
        else:
            parts = [to_device(bits[indices]) for bits in self._source]
        return Batch(parts[0], parts[1] if len(parts) > 1 else None)

    def _position(self, update: int) -> int:
        """Count the rows used before an update."""
        return update * self.n_rows // self.per_epoch

    def _indices(self, first: int, last: int) -> NDArray[np.int64]:
        parts = []
        for epoch in range(first // self.n_rows, (last - 1) // self.n_rows + 1):
            if epoch != self._epoch:
                self._epoch, self._order = epoch, np.arange(self.n_rows)
                if self._shuffle:
                    self._stream.generator(epoch).shuffle(self._order)
            passed = epoch * self.n_rows
            parts.append(self._order[max(0, first - passed) : last - passed])
        return np.concatenate(parts)
