"""Sizes past which input is refused, set well above what real scenes bring."""

from rsindep.errors import InputError

MAX_BANDS = 1000
MAX_CLASSES = 500
MAX_RULES = 256
MAX_MODEL_BYTES = 512 * 2**20


def refuse_above(limit: int, count: int, what: str) -> None:
    """Raise if there are more than `limit` of `what`, such as "bands in scene.tif"."""
    if count > limit:
        raise InputError(f"there are {count:,} {what}; the limit is {limit:,}")
