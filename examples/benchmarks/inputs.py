"""Models, rows and files for `calls.py`, in sizes that match no vector, tile or batch."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

import boltzmann as bz


class Size(NamedTuple):
    visible: int
    hidden: int
    rows: int
    side: int  # of the lattice
    sweeps: int


SIZES = {
    "Small": Size(23, 11, 300, 7, 100),
    "Tall": Size(37, 21, 100_000, 9, 1000),
    "Large": Size(900, 330, 20_000, 170, 300),
}


class Inputs:
    """Weakly coupled models, and rows in which a quarter of the units are on."""

    def __init__(self, size, folder):
        self.size, self.folder, self._rng = size, folder, np.random.default_rng(0)
        n, n_hidden = size.visible, size.hidden
        self.rbm, self.full = self._filled(bz.RBM(n, n_hidden)), self._filled(bz.FullBM(n))
        self.deep = self._filled(bz.BoltzmannMachine(bz.Graph.layered(n, n_hidden, n_hidden)))
        self.grid = self._filled(bz.BoltzmannMachine(bz.Graph.lattice(size.side, size.side)))
        self.rows, self.hidden = self._rows(size.rows, n), self._rows(size.rows, n_hidden)
        self.grid_rows = self._rows(size.rows // 20, size.side**2)
        self.few = self._rows(size.rows // 10, n)
        self.gappy = self.with_gaps(self.few[:200])

    def _filled(self, model):
        spread = (2 * model.graph.n_edges / model.n_units) ** -0.5
        return model.with_parameters(self._rng.normal(0, spread, model.n_parameters))

    def _rows(self, *shape):
        return (self._rng.random(shape) < 0.25).astype(np.uint8)

    def with_gaps(self, rows):
        return np.where(self._rng.random(rows.shape) < 0.1, np.float32("nan"), rows)

    @cached_property
    def run(self):
        return bz.sample(self.rbm, 8, 4 * self.size.sweeps, draws=True, energies=True, seed=0)

    @cached_property
    def fit(self):
        return bz.train(self.rbm, self.few, epochs=3, callbacks=bz.record_singular_values, seed=0)

    def compare(self):
        n, estimator = self.size.visible, bz.AIS(100, self.size.sweeps)
        models = {"full": bz.FullBM(n), "rbm": bz.RBM(n, self.size.hidden)}
        return bz.compare(
            models, self.rows, self.few, epochs=1, seeds=1, estimator=estimator, seed=0
        )

    def write_csv(self, name, cells, **options):
        path = self.folder / f"{name}.csv"
        pd.DataFrame(cells).add_prefix("x").to_csv(path, index=False, **options)
        return path

    @cached_property
    def files(self):
        rows, sheet, array = (
            self.rows[: 4_500_000 // self.size.visible],
            self.folder / "a.xlsx",
            self.folder / "a.npy",
        )
        pd.DataFrame(rows[:200]).add_prefix("x").to_excel(sheet, index=False)
        np.save(array, rows)
        return {
            "0/1 CSV": self.write_csv("bits", rows),
            "±1 CSV": self.write_csv("spins", 2 * rows.astype(int) - 1),
            "CSV with gaps": self.write_csv("gaps", self.with_gaps(rows)),
            "quoted yes/no CSV": self.write_csv("words", np.where(rows, "yes", "no"), quoting=1),
            "xlsx": sheet,
            "npy": array,
        }
