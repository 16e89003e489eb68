import json

import numpy as np
import pytest
import xarray as xr

import rsindep
from rsindep.errors import InputError, OutputError
from tests.label_fixtures import GRID, array_of, centres, frame_of

RNG = np.random.default_rng(0)
SLOPE, WETNESS = RNG.random((2, *GRID.shape))
DEPTH = 100 + 200 * SLOPE + 150 * (WETNESS > 0.7) + RNG.normal(0, 10, GRID.shape)
SCENE = array_of(np.array([SLOPE, WETNESS])).assign_coords(band=["slope", "wetness"])
WET = WETNESS > 0.7


def measured(count):
    places = np.unravel_index(RNG.permutation(DEPTH.size)[:count], GRID.shape)
    return frame_of(centres(*zip(*places, strict=True)), depth=DEPTH[places], height=-DEPTH[places])


def rule(confidence=0.8, **interval):
    where = [{"band": "wetness", "above": 0.7}]
    return {"where": where, "interval": interval, "probability": 0.9, "confidence": confidence}


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    """A model of two targets that does not see the wetness."""
    path = tmp_path_factory.mktemp("model") / "both.model"
    rsindep.regress(SCENE, measured(60), field=["depth", "height"], bands="slope", save=path)

    def predict(*rules, target="depth", scene=SCENE, **more):
        rules = {"rule": [{"target": target} | x for x in rules], **more} if rules else None
        return rsindep.regress(scene, model=path, rules=rules).compute()

    return predict


def error(result):
    return np.sqrt(((result.depth.values - DEPTH)[WET] ** 2).mean())


def test_a_right_rule_gains_a_wrong_one_costs_and_the_rest_stays(predict):
    plain, right, wrong = predict(), predict(rule(min=260)), predict(rule(max=200))
    assert error(right) < 0.7 * error(plain) < 0.7 * error(wrong)
    np.testing.assert_array_equal(right.depth.values[~WET], plain.depth.values[~WET])
    xr.testing.assert_equal(right.drop_vars("depth"), plain.drop_vars("depth"))
    assert json.loads(right.rules)[0]["pixels"] == WET.sum()
    xr.testing.assert_equal(predict(rule(min=260), scene=SCENE.chunk(11)), right)


def test_no_confidence_changes_nothing(predict):
    xr.testing.assert_equal(predict(rule(0, min=260)), predict())
    xr.testing.assert_equal(predict(rule(0, max=1), rule(min=260)), predict(rule(min=260)))


def test_each_target_takes_its_rules(predict):
    both = predict(rule(min=260), rule(max=-260) | {"target": "height"})
    xr.testing.assert_equal(both.depth, predict(rule(min=260)).depth)
    assert (both.height < predict().height).values[WET].all()


def test_a_random_sample_weakens_a_wrong_rule(predict):
    checked = predict(rule(max=200), sample={"points": measured(200)})
    assert json.loads(checked.rules)[0]["weight_kept"] < 0.3
    assert error(checked) < error(predict())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"interval": [1, 2]}, "expected bounds"),
        ({"interval": {}}, "needs a bound"),
        ({"interval": {"min": 3, "max": 2}}, "no value has"),
        ({"interval": {"min": 2, "max": 2}}, "single value"),
        ({"interval": {"minimum": 2}}, "did you mean 'min'"),
        ({"classes": "water"}, "either this or classes"),
        ({"target": "zinc"}, "the model maps depth, height"),
    ],
)
def test_mistakes_name_their_key(predict, changes, cause):
    with pytest.raises(InputError, match=f"rule 1.*{cause}"):
        predict(rule(min=1) | changes)


def test_mistakes_in_sets(predict):
    def with_sets(*intervals):
        sets = [{"interval": interval, "probability": 0.4} for interval in intervals]
        return {"where": [], "confidence": 0.5, "sets": sets}

    with pytest.raises(InputError, match="overlap"):
        predict(with_sets({"max": 200}, {"min": 150}))
    with pytest.raises(InputError, match="must add up to 1"):
        predict(with_sets({"max": 200}, {"above": 200}))


def test_the_rules_file_is_never_replaced(tmp_path):
    path = tmp_path / "rules.tif"
    path.write_text("[[rule]]\nwhere=[]\ninterval={min=1}\nprobability=0.5\nconfidence=0.5")
    with pytest.raises(OutputError, match="would replace the input"):
        rsindep.regress_to_file(SCENE, measured(20), path, rules=path, overwrite=True)
