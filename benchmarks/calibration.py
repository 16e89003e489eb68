"""False alarms and power of the verdict, beside three tests that take pixels to be independent.

python -m benchmarks.calibration [TRIALS] [--no-peers] [--guards]
"""

import argparse
from functools import partial
from unittest import mock

import numpy as np
from scipy import stats

from benchmarks import null_scenes as scenes
from rsindep.methods.independence import null_sample, texture
from rsindep.methods.independence.lattice import lattice_ratio
from rsindep.methods.independence.ratio import ks_threshold

ALPHA = 0.05
SEED = 2027  # of scenes that no threshold was set on

REAL_UNRELATED = {
    "real crops": scenes.real_crops,
    "real crops, 16 x 16": partial(scenes.real_crops, size=16),
    "real crops, 128 x 128": partial(scenes.real_crops, size=128),
    "real crops, patches over 30%": lambda rng: scenes.in_patches(rng, scenes.real_crops(rng)),
    "real crops, 128 x 128, patches over 10%": lambda rng: scenes.in_patches(
        rng, scenes.real_crops(rng, 128), 0.1
    ),
    "real elevation": scenes.elevation_crops,
    "slopes of real elevation, reprojected": scenes.reprojected_slopes,
}
UNRELATED = {
    "white noise": scenes.noise,
    "white noise, 8 x 8": partial(scenes.noise, size=8),
    "smooth fields": scenes.fields,
    "very smooth fields": partial(scenes.fields, sigma=16),
    "90% zeros": scenes.mostly_zero,
    "one of two covers": scenes.one_cover,
    "ramps": scenes.ramps,
    "ramps under strong noise": partial(scenes.ramps, noisiness=2),
    "parallel edges": scenes.parallel_edges,
    "diagonal texture": scenes.diagonal_texture,
    "stripes, one offset a row": partial(scenes.stripes, detectors=64),
    "stripes, 16 detectors": scenes.stripes,
    "stripes, slanted": partial(scenes.stripes, slope=0.17, detectors=200),
    "upsampled 1.2 times": partial(scenes.upsampled, factor=1.2),
    "upsampled 2 times": partial(scenes.upsampled, factor=2),
    "upsampled 6 times": partial(scenes.upsampled, factor=6),
    "upsampled 4 times and rotated": partial(scenes.upsampled, factor=4, angle=0.3),
    "sines of one period": scenes.sines,
    "slopes of smooth terrain, reprojected": partial(scenes.reprojected_slopes, size=128, sigma=3),
    "a global grid in degrees": scenes.on_the_globe,
    "six scattered polygons": lambda rng: scenes.in_polygons(rng, scenes.fields(rng, size=128)),
}
REAL_RELATED = {
    "real crops mixed to r = 0.3": lambda rng: scenes.mixed(scenes.real_crops(rng)),
    "real elevation mixed to r = 0.5": lambda rng: scenes.mixed(scenes.elevation_crops(rng), 0.5),
}
RELATED = {
    "shared detail under unrelated trends": scenes.detail_under_trends,
    "circle": scenes.circle,
    "variance only": scenes.variance_only,
    "sine of 8 periods": scenes.sine_of_eight_periods,
    "two covers": lambda rng: scenes.two_covers(rng)[0],
    "two covers as halves": scenes.two_blocks,
    "two textured covers as halves": partial(scenes.two_blocks, sigma=1),
    "two covers as quadrants": partial(scenes.two_blocks, quadrants=True),
}
SHARED_EDGES = {"two bands of a smooth XOR triple": scenes.shared_edges_only}
SHARED_FIELDS = {
    "a shared smooth field, with noise": scenes.shared_field,
    "a shared ramp, with noise": lambda rng: scenes.ramps(rng, 1, 0) + scenes.noise(rng),
}
JOINT = {
    "unrelated real crops": lambda rng, bands: scenes.real_crops(rng, bands=bands),
    "unrelated smooth fields": lambda rng, bands: scenes.fields(rng, bands=bands),
    "unrelated, upsampled 2 times": lambda rng, bands: scenes.upsampled(rng, 2, bands),
    "unrelated diagonal textures": scenes.diagonal_texture,
    "an XOR triple among real crops": lambda rng, bands: scenes.with_xor(
        scenes.real_crops(rng, bands=bands)
    ),
    "a pair with r = 0.3 among smooth fields": lambda rng, bands: scenes.mixed(
        scenes.fields(rng, bands=bands)
    ),
}

# Each guard's sign, what it says when it is switched off, and a row that then goes wrong.
GUARDS = [
    (texture, "repeat_steps", (1, 1), "upsampled 2 times"),
    (texture, "share_oblique_streaks", False, "stripes, slanted"),
    (texture, "reach_of_lines", 0, "slopes of smooth terrain, reprojected"),
    (texture, "share_few_waves", False, "ramps"),
    (null_sample, "edge_p_value", 1.0, "two covers as halves"),
    (texture, "look_alike", False, "a shared smooth field, with noise"),
    (null_sample, "_too_scattered", False, "six scattered polygons"),
]


def draws(make, trials):
    return (make(np.random.default_rng([SEED, trial])) for trial in range(trials))


def outcomes(make, trials):
    """The counts of "dependent", of "no dependence found" and of undecided."""
    found = [
        scenes.null_sample(scene).test_joint(range(len(scene)), ALPHA).dependent
        for scene in draws(make, trials)
    ]
    return found.count(True), found.count(False), found.count(None)


def kolmogorov_smirnov_rule(a, b):
    levels = [(stats.rankdata(band, "min") - 1) * 64 // len(band) for band in (a, b)]
    table = stats.contingency.crosstab(*levels).count
    return 2 * lattice_ratio(table)[0].rho1 - 1 > ks_threshold(len(a), ALPHA)


def pearson_test(a, b):
    return stats.pearsonr(a, b).pvalue <= ALPHA


def distance_correlation_test(a, b):
    """The chi-square test of Shen, Panda and Vogelstein (2022), which needs no permutations."""
    import dcor

    return stats.chi2.sf(len(a) * dcor.u_distance_correlation_sqr(a, b) + 1, 1) <= ALPHA


PEERS = {
    "KS rule": kolmogorov_smirnov_rule,
    "Pearson": pearson_test,
    "dcor": distance_correlation_test,
}


def _verdict_cells(make, trials):
    dependent, not_found, _ = outcomes(make, trials)
    decided = dependent + not_found
    return [f"{dependent / decided:.3f}" if decided else "", f"{decided / trials:.3f}"]


def _peer_cell(peer, make, trials):
    pixels = (scene[:, np.isfinite(scene).all(axis=0)] for scene in draws(make, trials))
    return f"{np.mean([peer(a, b) for a, b in pixels]):.2f}"


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_without_guards(trials):
    print_header("switched off", "scene", "dependent", "decided")
    for module, sign, answer, name in GUARDS:
        with mock.patch.object(module, sign, return_value=answer):
            make = (UNRELATED | RELATED | SHARED_FIELDS)[name]
            print_row(sign, name, *_verdict_cells(make, trials))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="?", default=1000)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--guards", action="store_true", help="switch off each guard in turn")
    options = parser.parse_args()
    if options.guards:
        print_without_guards(options.trials)
        return
    peers = {} if options.no_peers else PEERS
    for title, cases in (
        ("unrelated bands", REAL_UNRELATED | UNRELATED),
        ("related bands", REAL_RELATED | RELATED | SHARED_FIELDS | SHARED_EDGES),
    ):
        print_header(title, "dependent", "decided", *peers)
        for name, make in cases.items():
            # The peers' rates are far from alpha, so fewer trials show them well enough.
            trials = options.trials if name == "real crops" else options.trials // 5
            rates = [_peer_cell(peer, make, trials) for peer in peers.values()]
            print_row(name, *_verdict_cells(make, options.trials), *rates)
    print_header("joint test", "bands", "dependent", "decided")
    for name, make in JOINT.items():
        for bands, trials in ((3, options.trials // 5), (10, options.trials // 10)):
            print_row(name, str(bands), *_verdict_cells(partial(make, bands=bands), trials))


if __name__ == "__main__":
    main()
