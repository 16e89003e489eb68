"""What both estimators report about the ratio of the joint density to the marginals' product."""

import math
from dataclasses import dataclass
from statistics import NormalDist


@dataclass(frozen=True)
class Ratio:
    """`rho1` is the share of pixels where the joint density is the larger.

    `mutual_information` is the mean log ratio in nats. It leaves out the `isolated` pixels, which
    have no neighbour within the kernel's support and count against `rho1`.
    """

    rho1: float
    mutual_information: float
    bandwidth: float
    isolated: int


def ks_threshold(pixels: int, alpha: float) -> float:
    """The two-sample Kolmogorov-Smirnov bound that Zenkov et al. (2021) compare d with.

    >>> round(ks_threshold(31104, 0.05), 2)
    0.01
    """
    return math.sqrt(-math.log(alpha / 2) / pixels)


def binomial_interval(share: float, pixels: int, alpha: float) -> tuple[float, float]:
    """Wilson's interval for a share. Like the paper, it takes the pixels to be independent.

    >>> [round(limit, 4) for limit in binomial_interval(81 / 263, 263, 0.05)]
    [0.2553, 0.3662]
    """
    z = NormalDist().inv_cdf(1 - alpha / 2)
    centre = share + z * z / (2 * pixels)
    margin = z * math.sqrt(share * (1 - share) / pixels + z * z / (4 * pixels**2))
    scale = 1 + z * z / pixels
    return max((centre - margin) / scale, 0.0), min((centre + margin) / scale, 1.0)
