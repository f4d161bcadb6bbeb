"""Cut data into batches on a device. A batch depends only on the seed and its number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from boltzmann.backends.interface import Array, Backend
from boltzmann.structure.rows import Rows
from boltzmann.support.noise import Purpose, Stream
from boltzmann.training.examples import Examples, draw_grey

BATCH_SIZE = 256
# Batches are gathered a chunk at a time, so that a device sees few transfers.
_CHUNK_WORDS = 2**20
#: Packed data up to this size stays on the device; anything larger streams in chunks.
RESIDENT_BYTES = 2**28


class Batch(NamedTuple):
    """Packed visible rows on the device."""

    on: Array
    missing: Array | None
    #: Whether these are the examples themselves, as far as resampling by weight allows.
    is_all: bool = False


class Batches:
    """Batches without end. If `n_updates` are all that will be needed, no more are gathered.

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
        self._n_updates = n_updates or 0
        self._backend, self._shuffle = backend, shuffle
        self._stream = Stream.of(seed, Purpose.SHUFFLE)
        self._grey_stream = Stream.of(seed, Purpose.GREY_LEVELS)
        is_resident = rows.on.nbytes <= RESIDENT_BYTES and not examples.grey
        self._resident = self.of(rows) if is_resident else None
        self._per_chunk = max(1, min(256, _CHUNK_WORDS // (self.largest * rows.on.shape[1])))
        self._chunk_stop, self._chunk = -1, Batch(None, None)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, update: int) -> Batch:
        number = update // self._per_chunk
        first = self._position(number * self._per_chunk)
        stop = (number + 1) * self._per_chunk
        stop = min(stop, self._n_updates) if update < self._n_updates else stop
        if stop != self._chunk_stop:
            self._chunk = self._gather(self._indices(first, self._position(stop)), number + 2)
            self._chunk_stop = stop
        rows = slice(self._position(update) - first, self._position(update + 1) - first)
        on, missing, _ = self._chunk
        is_all = self.per_epoch == 1 and not self.examples.grey
        return Batch(on[rows], None if missing is None else missing[rows], is_all)

    def of(self, rows: Rows) -> Batch:
        """Put any rows on the device."""
        to_device = self._backend.to_device
        return Batch(to_device(rows.on), None if rows.missing is None else to_device(rows.missing))

    def random(self, n_rows: int, generator: np.random.Generator) -> Batch:
        """Draw rows with replacement."""
        return self._gather(generator.choice(self.n_rows, n_rows, p=self.examples.shares), 1)

    def _gather(self, indices: NDArray[np.int64], use: int) -> Batch:
        if self.examples.grey:
            levels, numbers = self.examples.grey
            generator = self._grey_stream.generator(use)
            return self.of(draw_grey("data", levels, numbers[indices], generator))
        if self._resident is None:
            return self.of(self.examples.rows.take(indices))
        (on, missing, _), indices = self._resident, self._backend.to_device(indices)
        return Batch(on.take(indices, 0), None if missing is None else missing.take(indices, 0))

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
