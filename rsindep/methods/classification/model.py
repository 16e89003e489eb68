"""A trained classifier: plain arrays, and what it takes to apply them to pixels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rsindep.errors import InputError
from rsindep.limits import MAX_BANDS, MAX_CLASSES, refuse_above
from rsindep.methods.classification.expansions import CauchyExpansion, Expansion
from rsindep.methods.classification.terms import Mixture, Term
from rsindep.numerics.jit import compiled
from rsindep.numerics.lanes import WIDTH, exp, filled, load, maximum, store, where_positive
from rsindep.numerics.stored import read_array, read_count, read_record, record_arrays, require
from rsindep.numerics.tiles import by_tiles, empty_tiles, project

_KINDS: dict[str, type[Term]] = {
    "mixture": Mixture,
    "expansion": Expansion,
    "cauchy": CauchyExpansion,
}
_PREFIXES = {kind: prefix for prefix, kind in _KINDS.items()}


@dataclass(frozen=True, eq=False)
class KernelModel:
    """Posteriors are the softmax over classes of ln(priors) + offsets + the sum of the terms.

    `loss[true, decided]` is the cost of a decision, and None means that all errors cost the same.
    `envelope` has one Gaussian a class and measures novelty. `held_out_novelty` holds, in
    ascending order, the novelty of samples from groups that the envelope had not seen.
    """

    n_bands: int
    priors: np.ndarray
    loss: np.ndarray | None
    offsets: np.ndarray
    terms: tuple[Term, ...]
    envelope: Mixture
    held_out_novelty: np.ndarray

    def __post_init__(self) -> None:
        require("priors", self.priors, None)
        refuse_above(MAX_CLASSES, self.n_classes, "classes in the model")
        refuse_above(MAX_BANDS, self.n_bands, "bands in the model")
        require("offsets", self.offsets, self.n_classes)
        require("held_out_novelty", self.held_out_novelty, None)
        if self.loss is not None:
            require("loss", self.loss, self.n_classes, self.n_classes)
        if self.priors.min() < 0 or abs(self.priors.sum() - 1) > 1e-6:
            raise InputError("the model is damaged: its priors are not probabilities")
        for term in (*self.terms, self.envelope):
            in_range = 0 <= term.bands.min() <= term.bands.max() < self.n_bands
            if term.n_classes != self.n_classes or not in_range:
                raise InputError("the model is damaged: its kernels are for other bands or classes")

    @property
    def n_classes(self) -> int:
        return len(self.priors)

    def posteriors(self, pixels: np.ndarray) -> np.ndarray:
        """Return (classes, n) float32 probabilities for finite pixels of shape (bands, n)."""
        with np.errstate(divide="ignore"):
            offsets = self.offsets + np.log(self.priors)

        def of_tiles(tiles: np.ndarray) -> np.ndarray:
            out = empty_tiles(len(tiles), self.n_classes, np.float32)
            _softmax(sum_terms(self.terms, offsets, tiles), out)
            return out

        posteriors = self._by_tiles(of_tiles, pixels, self.n_classes)
        posteriors[self.priors == 0] = 0
        return posteriors

    def decide(self, posteriors: np.ndarray) -> np.ndarray:
        """Return the class of least expected loss at each pixel. Ties go to the first."""
        if posteriors.ndim != 2 or len(posteriors) != self.n_classes:
            raise InputError(f"expected posteriors of {self.n_classes} classes, one row each")

        def of_tiles(tiles: np.ndarray) -> np.ndarray:
            best = empty_tiles(len(tiles), 1, np.float32)
            _first_largest(tiles if self.loss is None else project(tiles, -self.loss.T), best)
            return best

        is_single = self.loss is None and posteriors.dtype == np.float32
        precision = np.float32 if is_single else np.float64
        decided = np.empty((1, posteriors.shape[1]), np.float32)
        return by_tiles(of_tiles, decided, posteriors, dtype=precision)[0].astype(np.intp)

    def novelty(self, pixels: np.ndarray) -> np.ndarray:
        """Return each pixel's Mahalanobis distance to the nearest class, as float32."""
        return self._by_tiles(lambda tiles: nearest_distance(self.envelope, tiles), pixels, 1)[0]

    def reject_threshold(self, share: float) -> float:
        """Return the novelty that about `share` of the pixels in new polygons would exceed."""
        if not 0 < share < 1:
            raise InputError(f"the share to reject must lie between 0 and 1, not {share}")
        return float(np.quantile(self.held_out_novelty, 1 - share, method="higher"))

    def averaged_with(self, other: "KernelModel") -> "KernelModel":
        """The model whose scores are the mean of both. `other` may take only the first bands."""
        terms = tuple(term.times(0.5) for term in (*self.terms, *other.terms))
        return replace(self, terms=terms, offsets=(self.offsets + other.offsets) / 2)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the model as named int64 and float64 arrays."""
        arrays = {
            "n_bands": np.array(self.n_bands, np.int64),
            "n_terms": np.array(len(self.terms), np.int64),
            "priors": self.priors,
            "offsets": self.offsets,
            "held_out_novelty": self.held_out_novelty,
        }
        if self.loss is not None:
            arrays["loss"] = self.loss
        named = {f"{_PREFIXES[type(term)]}{i}": term for i, term in enumerate(self.terms)}
        for prefix, term in (named | {"envelope": self.envelope}).items():
            arrays |= record_arrays(term, prefix)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "KernelModel":
        """Rebuild a model from `to_arrays`, or raise InputError if the arrays are damaged."""
        terms = []
        for i in range(read_count(arrays, "n_terms")):
            name = next((name for name in _KINDS if f"{name}{i}_bands" in arrays), "cauchy")
            terms.append(read_record(_KINDS[name], arrays, f"{name}{i}"))
        return cls(
            read_count(arrays, "n_bands"),
            read_array(arrays, "priors"),
            read_array(arrays, "loss") if "loss" in arrays else None,
            read_array(arrays, "offsets"),
            tuple(terms),
            read_record(Mixture, arrays, "envelope"),
            read_array(arrays, "held_out_novelty"),
        )

    def _by_tiles(
        self, function: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray, rows: int
    ) -> np.ndarray:
        if pixels.ndim != 2 or len(pixels) != self.n_bands:
            raise InputError(f"the model takes {self.n_bands} bands, not the shape {pixels.shape}")
        out = np.empty((rows, pixels.shape[1]), np.float32)
        return by_tiles(function, out, pixels, dtype=np.float64)


def sum_terms(terms: tuple[Term, ...], offsets: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """Return tiles of each class's offset plus its terms, given tiles of pixels."""
    scores = empty_tiles(len(tiles), len(offsets), np.float64)
    scores[:] = np.repeat(offsets[:, None], WIDTH, axis=1)
    inputs: dict[tuple[bytes, ...], np.ndarray] = {}
    for term in terms:
        if term.input_key not in inputs:
            inputs[term.input_key] = term.inputs(tiles)
        term.add_scores(inputs[term.input_key], scores)
    return scores


def nearest_distance(envelope: Mixture, tiles: np.ndarray) -> np.ndarray:
    """Return one-row tiles of the distance to the nearest kernel, whose log peaks are all 0."""
    squares = -2 * envelope.log_densities(envelope.inputs(tiles)).max(axis=1, keepdims=True)
    return np.sqrt(np.clip(squares, 0, np.finfo(np.float32).max)).astype(np.float32)


@compiled
def _softmax(scores: np.ndarray, out: np.ndarray) -> None:
    for tile in range(len(scores)):
        largest, total = load(scores, tile, 0), filled(out, 0)
        for c in range(1, scores.shape[1]):
            largest = maximum(largest, load(scores, tile, c))
        for c in range(scores.shape[1]):
            odds = exp(filled(out, load(scores, tile, c) - largest))
            store(out, tile, c, odds)
            total += odds
        for c in range(scores.shape[1]):
            store(out, tile, c, load(out, tile, c) / total)


@compiled
def _first_largest(gains: np.ndarray, out: np.ndarray) -> None:
    for tile in range(len(gains)):
        largest, best = load(gains, tile, 0), filled(gains, 0)
        for row in range(1, gains.shape[1]):
            gain = load(gains, tile, row)
            best = where_positive(gain - largest, filled(gains, row), best)
            largest = maximum(largest, gain)
        store(out, tile, 0, best)
