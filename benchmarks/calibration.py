"""False alarms and power of the verdict, beside three tests that take pixels to be independent.

python -m benchmarks.calibration [TRIALS] [--no-peers]
"""

import argparse
from functools import partial

import numpy as np
from scipy import stats

from benchmarks import null_scenes as scenes
from rsindep.methods.independence.lattice import lattice_ratio
from rsindep.methods.independence.ratio import ks_threshold

ALPHA = 0.05

REAL_UNRELATED = {
    "real crops": scenes.real_crops,
    "real crops, 16 x 16": partial(scenes.real_crops, size=16),
    "real crops, 128 x 128": partial(scenes.real_crops, size=128),
    "real crops, patches over 30%": lambda rng: scenes.in_patches(rng, scenes.real_crops(rng)),
    "real crops, 128 x 128, patches over 10%": lambda rng: scenes.in_patches(
        rng, scenes.real_crops(rng, 128), 0.1
    ),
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
    "six scattered polygons": lambda rng: scenes.in_polygons(rng, scenes.fields(rng, size=128)),
}
REAL_RELATED = {"real crops mixed to r = 0.3": lambda rng: scenes.mixed(scenes.real_crops(rng))}
RELATED = {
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


def draws(make, trials):
    return (make(np.random.default_rng([2021, trial])) for trial in range(trials))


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


def _print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def _print_header(*cells):
    print()
    _print_row(*cells)
    _print_row(*["---"] * len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="?", default=1000)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    peers = {} if options.no_peers else PEERS
    for title, cases in (
        ("unrelated bands", REAL_UNRELATED | UNRELATED),
        ("related bands", REAL_RELATED | RELATED | SHARED_FIELDS | SHARED_EDGES),
    ):
        _print_header(title, "dependent", "decided", *peers)
        for name, make in cases.items():
            # The peers' rates are far from alpha, so fewer trials show them well enough.
            trials = options.trials if name == "real crops" else options.trials // 5
            rates = [_peer_cell(peer, make, trials) for peer in peers.values()]
            _print_row(name, *_verdict_cells(make, options.trials), *rates)
    _print_header("joint test", "bands", "dependent", "decided")
    for name, make in JOINT.items():
        for bands, trials in ((3, options.trials // 5), (10, options.trials // 10)):
            _print_row(name, str(bands), *_verdict_cells(partial(make, bands=bands), trials))


if __name__ == "__main__":
    main()
