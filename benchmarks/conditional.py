"""False alarms and power of the test given other bands, of the direct links, and at points.

python -m benchmarks.conditional given|direct|points|peers [TRIALS]
"""

import argparse
import time
from functools import partial
from itertools import combinations

import numpy as np
from scipy import stats

from benchmarks import conditional_scenes
from benchmarks.calibration import ALPHA, draws, print_header, print_row
from rsindep.methods.independence.discovery import benjamini_hochberg
from rsindep.methods.independence.given import GivenSample
from rsindep.methods.independence.points import point_finding, shifted_places

CASES = [
    ("curved means", 1),
    ("curved means", 3),
    ("varying spreads", 1),
    ("varying spreads", 3),
    ("interactions", 2),
    ("interactions", 3),
]


def our_p_value(scene, pair=(0, 1)):
    """Of a pair given all the other bands, or 1 if there is no verdict."""
    given = [band for band in range(len(scene)) if band not in pair]
    sample = GivenSample(scene.reshape(len(scene), -1), np.ones(scene.shape[1:], bool), given)
    return sample.test_pair(*pair).p_value or 1.0


def partial_correlation_p_value(scene):
    values = scene.reshape(len(scene), -1)
    terms = np.vstack([values[2:], np.ones(values.shape[1])]).T
    residuals = values[:2].T - terms @ np.linalg.lstsq(terms, values[:2].T)[0]
    return stats.pearsonr(*residuals.T).pvalue


def cmi_knn_p_value(scene, shuffles=19):
    """At tigramite's quickest: by default it takes 500 shuffles, and a fifth of n as neighbours."""
    from tigramite.independence_tests.cmiknn import CMIknn

    a, b, *given = scene.reshape(len(scene), -1, 1)
    test = CMIknn(knn=10, sig_samples=shuffles, workers=1, seed=0)
    return test.run_test_raw(a, b, np.hstack(given))[1]


def rate(p_value, make, trials):
    return np.mean([p_value(scene) <= ALPHA for scene in draws(make, trials)])


def direct_links(scene):
    pairs = list(combinations(range(len(scene)), 2))
    adjusted = benjamini_hochberg(np.array([our_p_value(scene, pair) for pair in pairs]))
    return {pair for pair, p_value in zip(pairs, adjusted, strict=True) if p_value <= ALPHA}


def p_value_at_points(case):
    """`case` holds the field's values, the points' rows and columns, a band and any given bands."""
    field, places, band, *given = case
    moved = shifted_places(*places, band.shape, 199, 0)
    finding = point_finding(field, band[moved], places, ALPHA, [image[moved] for image in given])
    return finding.verdict.p_value or 1.0


def print_given(trials):
    print_header("case", "given", "side", "false alarms", "power", "partial correlation's alarms")
    for side, runs in (64, trials), (256, trials // 4):
        for kind, given in CASES:
            make = partial(conditional_scenes.given_scene, kind=kind, given=given, size=side)
            rates = (
                rate(our_p_value, make, runs),
                rate(our_p_value, partial(make, partial_r=0.3), runs // 2),
                rate(partial_correlation_p_value, make, runs),
            )
            print_row(kind, str(given), str(side), *(f"{x:.2f}" for x in rates))


def print_direct(trials):
    print_header("network", "textures", "side", "recovered exactly")
    for name, links in ("chain", conditional_scenes.CHAIN), ("fork", conditional_scenes.FORK):
        for real, side in (False, 64), (True, 64), (True, 128):
            make = partial(conditional_scenes.network, links=links, size=side, real=real)
            exact = np.mean([direct_links(scene) == links for scene in draws(make, trials // 4)])
            print_row(name, "real crops" if real else "smooth fields", str(side), f"{exact:.2f}")


def print_points(trials):
    print_header("points", "false alarms", "with a given band", "power at r = 0.5")
    for name, clustered in ("150 at random on real crops", False), ("10 clusters of 15", True):
        make = partial(conditional_scenes.points_on_crops, clustered=clustered)
        makers = make, partial(make, given=True), partial(make, r=0.5)
        print_row(name, *(f"{rate(p_value_at_points, x, trials):.3f}" for x in makers))
    for sigma in 3, 8, 20:
        alarms = rate(p_value_at_points, partial(conditional_scenes.zinc, sigma=sigma), trials)
        print_row(f"Meuse zinc, fields smoothed over {sigma} pixels", f"{alarms:.3f}", "", "")


def print_peers(trials):
    print_header("test", "false alarms", "power", "CPU seconds a test")
    make = partial(conditional_scenes.given_scene, kind="curved means")
    for name, p_value, runs in (
        ("rsindep", our_p_value, trials),
        ("partial correlation", partial_correlation_p_value, trials),
        ("CMIknn", cmi_knn_p_value, max(trials // 10, 1)),
    ):
        p_value(next(draws(make, 1)))  # loads any compiled loops
        start = time.process_time()
        rates = rate(p_value, make, runs), rate(p_value, partial(make, partial_r=0.3), runs)
        seconds = (time.process_time() - start) / (2 * runs)
        print_row(name, *(f"{x:.2f}" for x in rates), f"{seconds:.3f}")


def main():
    tables = {
        "given": print_given,
        "direct": print_direct,
        "points": print_points,
        "peers": print_peers,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("trials", type=int, nargs="?", default=200)
    options = parser.parse_args()
    tables[options.table](options.trials)


if __name__ == "__main__":
    main()
