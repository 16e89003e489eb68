"""What a test is asked: which bands, given which others, and with what settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from rsindep.errors import InputError
from rsindep.labels.legend import Legend
from rsindep.labels.rasters import legend_of
from rsindep.limits import refuse_above
from rsindep.methods.density.lattice import Categorical
from rsindep.methods.independence.joint import MAX_JOINT_BANDS
from rsindep.methods.independence.residuals import MAX_GIVEN
from rsindep.scene.band_names import BandChoice, choose_bands
from rsindep.scene.features import NormalisedDifference
from rsindep.scene.scene import Scene

Pair = tuple[int, int]

_SMALLEST_ALPHA = 0.001  # takes 10,000 shifts a pair

# What each option cannot be combined with, since the two together have no meaning yet.
_EXCLUDED = {
    "points": ("by", "joint", "direct", "scales", "exact"),
    "given": ("joint", "scales", "exact"),
    "direct": ("joint", "scales", "exact"),
    "scales": ("by",),
}


@dataclass(frozen=True)
class Settings:
    """`spatial` is false for a table, whose rows are independent samples."""

    exact: bool = False
    bandwidth: float | None = None
    alpha: float = 0.05
    joint: bool = False
    seed: int = 0
    spatial: bool = True

    def __post_init__(self) -> None:
        if self.bandwidth is not None and not 0 < self.bandwidth < math.inf:
            raise InputError(f"the bandwidth must be a positive number, not {self.bandwidth}")
        if not _SMALLEST_ALPHA <= self.alpha <= 0.5:
            raise InputError(f"alpha must lie between {_SMALLEST_ALPHA} and 0.5, not {self.alpha}")
        if self.seed < 0:
            raise InputError(f"the seed must not be negative, and is {self.seed}")


@dataclass(frozen=True)
class Question:
    """Bands are numbered by their place in `names`. The first `tested` of them are paired."""

    names: tuple[str, ...]
    tested: int
    given: tuple[int, ...] = ()
    categorical: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls,
        scene: Scene,
        given: BandChoice | None = None,
        direct: bool = False,
        categorical: BandChoice | None = None,
    ) -> "Question":
        """Given bands need not be among those in use, and are paired only for `direct` links."""
        of_given = named(scene, given)
        tested = [name for name in scene.names if direct or name not in of_given]
        names = list(dict.fromkeys([*tested, *of_given]))
        if direct and not of_given:
            refuse_above(
                MAX_GIVEN + 2, len(names), "bands for direct links, unless a few are given"
            )
            of_given = names
        else:
            refuse_above(MAX_GIVEN, len(of_given), "given bands")
        classes = {*named(scene, categorical), *legends_of(scene, names)}
        return cls(
            tuple(names),
            len(tested),
            tuple(map(names.index, of_given)),
            frozenset(at for at, name in enumerate(names) if name in classes),
        )

    @property
    def pairs(self) -> list[Pair]:
        return list(combinations(range(self.tested), 2))

    def given_for(self, pair: Sequence[int]) -> tuple[int, ...]:
        return tuple(band for band in self.given if band not in pair)

    def kinds(self, pair: Sequence[int]) -> Categorical:
        """Whether each of two bands is categorical."""
        return pair[0] in self.categorical, pair[1] in self.categorical

    def require_pairs(self, title: str, settings: Settings) -> None:
        if self.tested < 2:
            besides = " besides those given" * bool(self.given)
            count = "one band" if self.tested else "no band"
            raise InputError(f"{title} has {count} in use{besides}, and a test needs at least two")
        if settings.joint:
            refuse_above(MAX_JOINT_BANDS, self.tested, "bands in the joint test")
        if settings.exact and self.categorical:
            name = self.names[min(self.categorical)]
            raise InputError(f"the exact estimator would smooth across the classes of {name}")


def named(scene: Scene, choice: BandChoice | None) -> list[str]:
    if choice is None or (isinstance(choice, Sequence) and not choice):
        return []
    return choose_bands(scene.all_names, choice, scene.names)[0]


def legends_of(scene: Scene, names: Sequence[str]) -> dict[str, Legend | None]:
    """The bands that a legend, a palette or named categories mark as classes, and any legend."""
    legends = {}
    for name, band in ((name, scene.bands[name]) for name in names if name in scene.bands):
        # A file's categories are those of its first band.
        may_be_listed = band.dtype.kind in "iu" and band.channel.number == 1
        legend = legend_of(band) if band.holds_codes or may_be_listed else None
        if band.holds_codes or (legend and legend.has_names):
            legends[name] = legend
    return legends


def determined_pairs(scene: Scene, question: Question) -> list[Pair]:
    """Pairs with a band that follows from the given ones: any two of an index and its operands."""
    operands: dict[str, Sequence[str]] = {
        x.outputs[0]: x.inputs for x in scene.features if isinstance(x, NormalisedDifference)
    }
    operands |= {name: x.origin.index_of for name, x in scene.bands.items() if x.origin.index_of}
    trios = [{index, *bands} for index, bands in operands.items()]

    def is_determined(pair: Pair) -> bool:
        given = {question.names[band] for band in question.given_for(pair)}
        return any(trio - given == {question.names[band]} for trio in trios for band in pair)

    return list(filter(is_determined, question.pairs)) if trios and question.given else []


def refuse_combinations(settings: Settings, **asked: bool) -> None:
    asked |= {"joint": settings.joint, "exact": settings.exact}
    for option in ("by", "points", "scales"):
        if asked[option] and not settings.spatial:
            raise InputError(f"`{option}` needs a scene, and a table's rows have no places")
    for option, others in _EXCLUDED.items():
        if asked[option] and (clash := [other for other in others if asked[other]]):
            other = "the exact estimator" if clash[0] == "exact" else f"`{clash[0]}`"
            raise InputError(f"`{option}` cannot be combined with {other}")
