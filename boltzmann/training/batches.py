"""Cut data into batches on a device. A batch depends only on the seed and its number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.interface import Array, Backend
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.examples import Examples, draw_grey

# Batches are gathered a slab at a time, so that a device sees few transfers.
_SLAB_WORDS = 2**20
#: Packed data up to this size stays on the device; anything larger streams in slabs.
RESIDENT_BYTES = 2**28


class Batch(NamedTuple):
    """Packed visible rows on the device."""

    on: Array
    missing: Array | None


class Batches:
    """The batches of `n_updates`, or else of one epoch.

    An epoch's batches differ in size by one row at most. A last batch of a few left-over rows
    would take a full-sized step on a very noisy gradient. Weighted rows appear in an epoch as
    often as their weight asks, rounded up or down at random.
    """

    def __init__(
        self,
        backend: Backend,
        examples: Examples,
        batch_size: int,
        seed: int,
        shuffle: bool,
        n_updates: int | None = None,
    ) -> None:
        self.examples, self.n_rows, rows = examples, len(examples), examples.rows
        self.per_epoch = -(-self.n_rows // batch_size)
        self.largest = -(-self.n_rows // self.per_epoch)
        self._n_updates = n_updates or self.per_epoch
        self._backend, self._shuffle = backend, shuffle
        self._stream = Stream.of(seed, Purpose.SHUFFLE)
        self._grey_stream = Stream.of(seed, Purpose.GREY_LEVELS)
        self._is_resident = rows.on.nbytes <= RESIDENT_BYTES and not examples.grey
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
            last = self._position(min((number + 1) * self._per_slab, self._n_updates))
            self._slab = self._gather(self._indices(first, last), number + 2)
            self._slab_number = number
        rows = slice(self._position(update) - first, self._position(update + 1) - first)
        on, missing = self._slab
        return Batch(on[rows], None if missing is None else missing[rows])

    def size_of(self, update: int) -> int:
        """Count the rows of an update's batch."""
        return self._position(update + 1) - self._position(update)

    def random(self, n_rows: int, generator: np.random.Generator) -> Batch:
        """Draw rows with replacement."""
        return self._gather(generator.choice(self.n_rows, n_rows, p=self.examples.shares), 1)

    def _gather(self, indices: NDArray[np.int64], use: int) -> Batch:
        to_device = self._backend.to_device
        if self.examples.grey:
            levels, numbers = self.examples.grey
            drawn = draw_grey("data", levels, numbers[indices], self._grey_stream.generator(use))
            parts = [to_device(bits) for bits in (drawn.on, drawn.missing) if bits is not None]
        elif self._is_resident:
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
                generator, order = self._stream.generator(epoch), np.arange(self.n_rows)
                if self.examples.shares is not None:
                    order = self.examples.evenly(self.n_rows, generator.random())
                if self._shuffle:
                    generator.shuffle(order)
                self._epoch, self._order = epoch, order
            passed = epoch * self.n_rows
            parts.append(self._order[max(0, first - passed) : last - passed])
        return np.concatenate(parts)
