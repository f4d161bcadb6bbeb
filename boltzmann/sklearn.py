"""A scikit-learn transformer for any graph. It needs scikit-learn to be installed."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from boltzmann.inference.estimate import Estimate
from boltzmann.inference.likelihood import log_likelihood, log_partition
from boltzmann.inference.mean_field import features
from boltzmann.models.arguments import read_visible
from boltzmann.models.machines import machine_on
from boltzmann.models.model import BoltzmannMachine
from boltzmann.structure.families import FAMILIES
from boltzmann.structure.frames import as_array, as_pandas, column_names
from boltzmann.structure.graph import Graph
from boltzmann.structure.labels import is_frame
from boltzmann.structure.levels import read_levels
from boltzmann.support.arguments import Floats, is_sparse, unmasked
from boltzmann.support.reliability import ReliabilityWarning, warn
from boltzmann.training.examples import draw_grey, require_grey
from boltzmann.training.methods.chains import CD
from boltzmann.training.optimizers import SGD
from boltzmann.training.train import train

__all__ = ["BoltzmannTransformer"]

_GUIDING_ROWS = 200


class BoltzmannTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A Boltzmann machine whose hidden units' probabilities are the features.

    NaN marks a missing cell.

    Parameters
    ----------
    n_components : int
        Hidden units. It may be 0 for a full machine.
    graph : {"restricted", "full", "semi_restricted", "deep"}, Graph or callable
        "deep" shares the hidden units between two layers. A function maps (n_features,
        n_components) to a `Graph`.
    binarize : None, float or "sample"
        None accepts only 0 and 1. A number is a threshold above which a value is on. "sample"
        reads values from 0 to 1 as probabilities: `fit` draws them afresh at each use,
        `score_samples` draws them once, and `transform` uses them as they are.
    levels : optional
        Makes the features categorical, as for `BoltzmannMachine`. "auto" takes the levels from the
        first X: a frame's categories or values, or an array's numbers from 0 to its highest.
    method, optimizer, penalty, epochs, batch_size, device
        As for `boltzmann.train`.
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : BoltzmannMachine
    history_ : History
        Of the latest call of `fit` or `partial_fit`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    def __init__(
        self,
        n_components: int = 64,
        *,
        graph: Any = "restricted",
        binarize: float | str | None = None,
        levels: Any = None,
        method: Any = None,
        optimizer: Any = None,
        penalty: Any = None,
        epochs: float | None = None,
        batch_size: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
    ) -> None:
        self.n_components, self.graph, self.binarize = n_components, graph, binarize
        self.method, self.optimizer, self.penalty = method, optimizer, penalty
        self.epochs, self.batch_size = epochs, batch_size
        self.levels, self.device, self.random_state = levels, device, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train a new model on X, shape (n_samples, n_features). `y` is ignored."""
        X = self._read(X, is_first=True)
        self._begin(X)
        return self._train(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on for one epoch of X. `y` is ignored.

        Nothing but the model is kept between calls, so the defaults here are ``CD(10)`` and
        ``SGD(0.1, centred=True)``.
        """
        is_first = not hasattr(self, "model_")
        X = self._read(X, is_first)
        if is_first:
            self._begin(X)
        optimizer = self.optimizer or SGD(0.1, centred=True)
        return self._train(
            X, method=self.method or CD(10), optimizer=optimizer, epochs=1, checks=False
        )

    def transform(self, X: Any) -> Floats:
        """Compute p(h_j = 1 | row), shape (n_samples, n_components).

        These are the values of `boltzmann.features`: exact where that is cheap, and otherwise by
        mean field. With no hidden units they are p(v_i = 1 | the others).
        """
        check_is_fitted(self, "model_")
        X, model = self._read(X), self.model_
        if self.binarize == "sample":
            require_grey("X", X)
        else:
            read_visible(model, "X", X)  # refuses grey levels
        return features(model, X, layer=None if model.n_hidden else 0)

    def score_samples(self, X: Any) -> Floats:
        """Compute each row's log-likelihood in nats, shape (n_samples,).

        log Z is exact where that is cheap, and is otherwise estimated once per fit.
        """
        check_is_fitted(self, "model_")
        X, options = self._binary(self._read(X)), {"seed": self._seed, "device": self.device}
        if not self._log_z:
            self._log_z.append(log_partition(self.model_, self._guides, **options))
        return np.asarray(log_likelihood(self.model_, X, method=self._log_z[0], **options).per_row)

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the mean log-likelihood in nats per row. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _begin(self, X: Any) -> None:
        n_features, levels = X.shape[1], self.levels
        if isinstance(levels, str) and levels == "auto":
            levels = X if is_frame(X) else (np.fmax.reduce(X, initial=0).astype(int) + 1).tolist()
        graph = self.graph(n_features, self.n_components) if callable(self.graph) else self.graph
        if not isinstance(graph, Graph) and graph not in list(FAMILIES):
            raise ValueError(f"graph must be one of {list(FAMILIES)} or a Graph, not {graph!r}.")
        names = getattr(self, "feature_names_in_", None)
        if levels is not None and names is not None:
            levels = read_levels(levels, n_features, tuple(names))
        if isinstance(graph, Graph):
            model = BoltzmannMachine(graph, levels=levels)
            order = () if names is None else tuple(names)
            if model.names and model.names != order and set(model.names) == set(order):
                raise ValueError(
                    "X has the graph's labels as its columns, but in another order. "
                    "Pass X[list(graph.labels[: graph.n_visible])]."
                )
        else:
            model = machine_on(FAMILIES[graph](n_features, self.n_components), levels=levels)
        fits = model.n_visible == n_features  # if not, `train` says so
        self._current: BoltzmannMachine = model.with_names(names if fits else None)
        self._seed: Any = int(check_random_state(self.random_state).randint(2**31))

    def _train(self, X: Any, **changes: Any) -> Self:
        names = "method", "optimizer", "penalty", "epochs", "batch_size", "device"
        options = {name: getattr(self, name) for name in names} | changes
        self._seed += 1
        fit = train(
            self._current, X, grey_levels=self.binarize == "sample", seed=self._seed, **options
        )
        self.model_ = self._current = fit.model
        to_hidden = fit.model.graph.edges()[1] >= fit.model.graph.n_visible
        if to_hidden.any() and not fit.model.parameters[fit.model.n_units :][to_hidden].any():
            warn(
                "The features are constant: the likelihood has no use for the hidden units. Pass "
                'penalty=bz.Penalty(weight_decay=...) or graph="restricted".',
                ReliabilityWarning,
                stacklevel=3,
            )
        self.history_, self._n_features_out = (
            fit.history,
            fit.model.n_hidden or fit.model.graph.n_visible,
        )
        self._guides = self._binary(X[:: -(-X.shape[0] // _GUIDING_ROWS)].copy())
        self._log_z: list[Estimate] = []
        return self

    def _read(self, X: Any, is_first: bool = False) -> Any:
        threshold = self.binarize
        if not (threshold is None or threshold == "sample" or isinstance(threshold, Real)):
            raise ValueError(f'binarize must be None, a number or "sample", not {threshold!r}.')
        if self.levels is not None:
            if threshold is not None:
                raise ValueError("binarize makes 0/1 features, so it cannot go with levels.")
            if not is_frame(X) and np.asarray(X).dtype.kind in "OU":
                import pandas as pd

                X = pd.DataFrame(X)
            if is_frame(X):
                return as_pandas(validate_data(self, X, reset=is_first, skip_check_array=True))
        # scikit-learn checks the names of frames only, and drops masks.
        if not hasattr(X, "columns") and (names := column_names(X)) and np.ndim(X) == 2:
            import pandas as pd

            X = pd.DataFrame(as_array("X", X, names), columns=list(names))
        X = validate_data(
            self, unmasked(X), reset=is_first, accept_sparse="csr", ensure_all_finite="allow-nan"
        )
        if not isinstance(threshold, Real):
            return X.toarray() if is_sparse(X) and self.levels is not None else X
        X = X.toarray() if is_sparse(X) and threshold < 0 else X
        if is_sparse(X):
            X = X.astype(np.float64)
            X.sum_duplicates()
            X.data = np.where(np.isnan(X.data), np.nan, X.data > threshold)
            return X
        return np.where(np.isnan(X), np.float32(np.nan), threshold < X)

    def _binary(self, X: Any) -> Any:
        if self.binarize != "sample":
            return X
        return draw_grey("X", X, np.arange(X.shape[0]), np.random.default_rng(self._seed)).levels()
