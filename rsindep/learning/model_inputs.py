"""The bands and features that a model was trained on, and how another scene provides them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec

from rsindep.errors import InputError
from rsindep.learning.band_matching import match_bands
from rsindep.notices import logger
from rsindep.numerics.rescaling import Rescaling
from rsindep.phrases import list_names
from rsindep.scene.band import Band
from rsindep.scene.band_names import distinct_names
from rsindep.scene.features import Feature, Neighbourhood, NormalisedDifference
from rsindep.scene.options import SceneOptions, with_chosen_bands
from rsindep.scene.parsing import SceneSource, Slices, parse_scene, parse_slices, require_one_slice
from rsindep.scene.scene import Scene
from rsindep.scene.season import Season, parse_every
from rsindep.scene.series import Series, SeriesSource, parse_series


@dataclass(frozen=True)
class TrainedBand:
    """How a band of the training scene was stored, and whether the user gave its scaling."""

    dtype: str
    scale: float
    offset: float
    scaling_given: bool
    common_name: str = ""


@dataclass(frozen=True)
class ModelInputs:
    """`names` are the model's inputs in order: bands, and outputs of the `features`.

    `bands` has the training scene's bands, used or not. `named` tells that their names came from
    the data or the user, not from file names or positions. A model from before rsindep
    `knew_products` saw their band files without the metadata's scaling.
    """

    names: tuple[str, ...]
    features: tuple[Feature, ...]
    bands: dict[str, TrainedBand]
    named: bool
    knew_products: bool = True
    season: Season | None = None
    """With one, all of the above describes each date of a series."""
    neighbourhood: Neighbourhood | None = None
    """Its outputs follow the `columns`."""

    @classmethod
    def of_training(
        cls,
        source: SeriesSource,
        every: str | None,
        options: SceneOptions,
        codes_allowed: bool = False,
    ) -> tuple["ModelInputs", Scene]:
        """The inputs that a scene or a series offers, and a scene with their `columns` in use."""
        if every is None:
            scene = parse_scene(_no_series(source), options)
        else:
            parse_every(every)
            series = parse_series(source, options)
            # A band that is empty on one date is a gap, and no reason to leave it out.
            fullest = max(series.scenes, key=lambda scene: len(scene.default_names))
            scene = with_chosen_bands(fullest, options)
        if not codes_allowed and options.get("bands") is None:
            _refuse_palettes(scene)
        inputs = cls.of(scene)
        if every is None:
            return inputs, scene
        inputs = replace(inputs, season=Season.of(series, every, scene.names))
        return inputs, inputs._of_series(series, options)

    @classmethod
    def of(cls, scene: Scene) -> "ModelInputs":
        """For the names that are in use."""
        scene = _with_indices_as_features(scene)
        read, features = scene.needed_for(scene.names)
        bands = {
            name: TrainedBand(
                band.origin.dtype, *band.rescaling, bool(band.given), band.origin.common_name
            )
            for name, band in scene.bands.items()
            if name in read or not (band.left_out_as or band.origin.index_of)
        }
        return cls(
            scene.names, tuple(features), bands, all(scene.bands[x].origin.is_named for x in read)
        )

    def to_record(self) -> dict[str, Any]:
        return asdict(self) | {"features": [feature.to_record() for feature in self.features]}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "ModelInputs":
        """Raises ValueError, KeyError or TypeError unless the record is whole."""
        inputs = msgspec.convert({**record, "features": []}, cls)
        inputs = replace(inputs, features=tuple(map(Feature.from_record, record["features"])))
        if not set(inputs.needed) <= set(inputs.bands):
            raise ValueError("the model reads a band that it does not describe")
        if inputs.neighbourhood and len(inputs.neighbourhood.inputs) != len(inputs.columns):
            raise ValueError("the neighbourhood is of other bands")
        return inputs

    @property
    def columns(self) -> list[str]:
        """The values that the model takes from a pixel itself: the names, or each at each step."""
        return self.season.columns(self.names) if self.season else list(self.names)

    @property
    def n_values(self) -> int:
        return len(self.columns) + len(self.neighbourhood.outputs if self.neighbourhood else ())

    @property
    def needed(self) -> list[str]:
        """The plain bands in their order, and then those that only a feature needs."""
        made = {name for feature in self.features for name in feature.outputs}
        read = [*self.names, *(name for feature in self.features for name in feature.inputs)]
        return [name for name in dict.fromkeys(read) if name not in made]

    def found_in(self, source: SeriesSource, options: SceneOptions, lazy: bool) -> Slices:
        """Each slice with the model's features and scaling, and its `columns` in use, in order."""
        if self.season:
            return Slices({}, [self._of_series(parse_series(source, options, lazy), options)])
        slices = parse_slices(_no_series(source), options, lazy)
        match = self._match(slices.scenes[0], options)
        return replace(slices, scenes=[self._provided(scene, match) for scene in slices.scenes])

    def found_in_one(self, source: SeriesSource, options: SceneOptions) -> Scene:
        if not self.season:
            require_one_slice(_no_series(source))
        return self.found_in(source, options, lazy=False).scenes[0]

    def with_neighbourhood(self, scene: Scene) -> Scene:
        """A scene from `found_in`, with all that the predictor takes in use."""
        if self.neighbourhood is None:
            return scene
        outputs = tuple(distinct_names(self.neighbourhood.outputs, scene.all_names))
        here = replace(self.neighbourhood, inputs=scene.names, outputs=outputs)
        return scene.with_features([here]).select([*scene.names, *outputs])

    def _of_series(self, series: Series, options: SceneOptions) -> Scene:
        assert self.season is not None
        matches: dict[tuple[str, ...], dict[str, str]] = {}
        scenes = []
        for scene in series.scenes:
            if (names := tuple(scene.bands)) not in matches:
                matches[names] = self._match(scene, options)
            scenes.append(self._provided(scene, matches[names]))
        return self.season.scene_of(replace(series, scenes=scenes), self.names)

    def _match(self, scene: Scene, options: SceneOptions) -> dict[str, str]:
        common_names = {name: band.common_name for name, band in self.bands.items()}
        return match_bands(self.needed, common_names, self.named, scene, options)

    def _provided(self, scene: Scene, match: Mapping[str, str]) -> Scene:
        scene, renamed = self._rescaled(scene, match), dict(match)
        for feature in self.features:
            here = feature.reading(renamed)
            computed = scene.bands.get(feature.outputs[0])
            is_there = computed is not None and computed.origin.index_of == here.inputs
            if not is_there:
                here = replace(here, outputs=tuple(distinct_names(feature.outputs, scene.bands)))
                scene = scene.with_features([here])
            renamed |= zip(feature.outputs, here.outputs, strict=True)
        return scene.select(renamed[name] for name in self.names)

    def _rescaled(self, scene: Scene, match: Mapping[str, str]) -> Scene:
        bands, changed = dict(scene.bands), defaultdict(list)
        for trained_name, name in match.items():
            if (band := bands.get(name)) is None:
                continue
            rescaling = self._rescaling_of(band, trained_name)
            if rescaling != band.rescaling:
                bands[name] = replace(band, rescaling=rescaling)
                changed[rescaling].append(name)
        for rescaling, names in changed.items():
            logger.warning(
                "As in training, scale %g and offset %g: %s.", *rescaling, list_names(names)
            )
        return replace(scene, bands=bands)

    def _rescaling_of(self, band: Band, trained_name: str) -> Rescaling:
        """A band that is stored as in training gets each part of that scaling that is left open."""
        trained = self.bands[trained_name]
        then = Rescaling(trained.scale, trained.offset)
        inherited = band.rescaling._replace(
            **{x: getattr(then, x) for x in then._fields if x not in band.given}
        )
        if band.origin.dtype != trained.dtype or inherited == band.rescaling:
            return band.rescaling
        if _is_scaled_by_metadata(band):
            saw_it_unscaled = then == band.tagged or trained_name in band.origin.file_stems
            return inherited if saw_it_unscaled and not self.knew_products else band.rescaling
        has_other_tags = any(
            now not in (neutral, wanted)
            for now, neutral, wanted in zip(band.rescaling, Rescaling(), inherited, strict=True)
        )
        if not trained.scaling_given or has_other_tags:
            return band.rescaling
        if band.origin.steps == "computed":
            raise InputError(
                f"the model was trained with scale={then.scale:g} and offset={then.offset:g}, and "
                f"{trained_name} was computed without them; give both to open_scene, or give "
                "scale=1 and offset=0 here if the values have them already"
            )
        return inherited


def _is_scaled_by_metadata(band: Band) -> bool:
    parts = (part for part in Rescaling._fields if part not in band.given)
    return any(getattr(band.rescaling, part) != getattr(band.tagged, part) for part in parts)


def _no_series(source: SeriesSource) -> SceneSource:
    assert not isinstance(source, Series), "only the command line makes one, and only with --every"
    return source


def _refuse_palettes(scene: Scene) -> None:
    """Codes are no measurements, unless the user says so."""
    for name in scene.names:
        band = scene.bands.get(name)
        if band and band.file and band.holds_codes and not band.is_chosen:
            raise InputError(
                f"{name} holds the indices of a palette; give its colours, as in "
                "'vrt://FILE?expand=rgb', or name it in --bands to use the indices as numbers"
            )


def _with_indices_as_features(scene: Scene) -> Scene:
    """An index that xarray has sliced or loaded is a plain band, but a model can make it."""
    indices = [
        NormalisedDifference(operands, (name,))  # type: ignore[arg-type]
        for name, band in scene.bands.items()
        if len(operands := band.origin.index_of) == 2 and set(operands) <= set(scene.bands)
    ]
    made = {index.outputs[0] for index in indices}
    bands = {name: band for name, band in scene.bands.items() if name not in made}
    return replace(scene, bands=bands, features=(*indices, *scene.features))
