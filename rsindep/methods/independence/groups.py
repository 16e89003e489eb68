"""Sets of bands in which every pair is strongly dependent, or in which none is found to be."""

import numpy as np

STRONG = 0.5
"""Mutual information in nats; a Gaussian pair with r = 0.8 has as much."""
MAX_SET = 10  # the joint test of more has little power


def strong_groups(information: np.ndarray, none_found: np.ndarray) -> list[list[int]]:
    """Disjoint groups in which each pair shares at least `STRONG`, from (bands, bands) matrices.

    >>> information = np.array([[0, 2, 0.1], [2, 0, 0.6], [0.1, 0.6, 0]])
    >>> strong_groups(information, np.zeros((3, 3), bool))
    [[0, 1]]
    """
    allowed = (information >= STRONG) & ~none_found
    return _complete_linkage(np.where(allowed, information, -np.inf), len(information))


def unrelated_sets(information: np.ndarray, none_found: np.ndarray) -> list[list[int]]:
    """Disjoint sets of up to `MAX_SET` bands with no dependence found in any pair."""
    return _complete_linkage(np.where(none_found, -np.nan_to_num(information), -np.inf), MAX_SET)


def _complete_linkage(affinity: np.ndarray, largest: int) -> list[list[int]]:
    """Join the two sets whose weakest link is best, until -inf forbids every join."""
    members = [[band] for band in range(len(affinity))]
    np.fill_diagonal(affinity, -np.inf)
    while affinity.max() > -np.inf:
        a, b = divmod(int(affinity.argmax()), len(affinity))
        if len(members[a]) + len(members[b]) > largest:
            affinity[a, b] = affinity[b, a] = -np.inf
            continue
        members[a], members[b] = members[a] + members[b], []
        affinity[a] = affinity[:, a] = np.minimum(affinity[a], affinity[b])
        affinity[b] = affinity[:, b] = affinity[a, a] = -np.inf
    return sorted(sorted(group) for group in members if len(group) > 1)
