"""The calls behind the stored files. To add a release's: python tests/formats/write.py FOLDER."""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

import boltzmann as bz

ROWS = ((np.arange(120)[:, None] % 3 > 0) != (np.arange(480).reshape(120, 4) % 7 == 0)) * 1


def filled(model):
    return model.with_parameters(np.sin(np.arange(model.n_parameters)), offset=1.5)


MODELS = {
    "rbm": filled(bz.RBM(3, 2, units="spin")).with_names(["é", ("b", 1), 7]),
    "full": filled(bz.FullBM(3, 2)),
    "semi": filled(bz.BoltzmannMachine(bz.Graph.semi_restricted(3, 2))),
    "deep": filled(bz.BoltzmannMachine(bz.Graph.layered(3, 2, 2))),
    "listed": filled(bz.BoltzmannMachine(bz.Graph.lattice(2, 3).with_labels("abcdef"))),
    "untrained": bz.RBM(2, 2),
}
# Each call, and the record of its final run at which Ctrl-C is pressed.
RUNS = {
    "pcd": (bz.RBM(4, 2), {"epochs": 40, "batch_size": 20}, 20),
    "trials": (bz.RBM(4, 2), {"batch_size": 60, "validation": ROWS[:30]}, 20),
    "lbfgs": (bz.RBM(4, 2), {"penalty": bz.Penalty(weight_decay=0.01)}, 1),
    "finished": (bz.FullBM(4, 1), {"method": bz.Tempering(1, 4, 3), "epochs": 30}, None),
}


def pressing_at(record):
    def press(fit):
        if len(fit.history.records) == record:
            raise KeyboardInterrupt

    return press


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name, model in MODELS.items():
        bz.save(model, folder / f"{name}.bm")
    for name, (model, options, record) in RUNS.items():
        path = folder / f"{name}.checkpoint"
        with suppress(bz.Interrupted):
            bz.train(
                model, ROWS, checkpoint=path, callbacks=[pressing_at(record)], seed=5, **options
            )
