"""Colours for classes: the defaults, and the ways to write one."""

import colorsys
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from rsindep.errors import InputError

REJECT_COLOUR = "#000000"

# The first match wins, so "urban forest" is green and "wetland forest" is teal.
# The covers' first colours differ in lightness too, so that colour-blind readers tell them apart.
_NATURAL = (
    (r"wetland|marsh|swamp|bog\b|mangrove", ("#5cbcc9", "#a5dcd8", "#2b7a78")),
    (r"water|lake|river|sea\b|ocean|pond", ("#2a62d0", "#6aa6e8", "#174a8c")),
    (r"forest|wood|tree|conifer|deciduous|evergreen", ("#17622b", "#58a84f", "#0b3517")),
    (r"shrub|scrub|bush|heath", ("#8f8a2b", "#b8ad62")),
    (r"grass|herb|meadow|pasture|vegetation", ("#b9e09a", "#e0f2c4", "#7fb848")),
    (r"agri|crop|farm|arable|cultivat", ("#f5cd2f", "#e0a526", "#f7e68f")),
    (r"urban|built|develop|city|settle|residential|impervious", ("#d6456b", "#ec8377", "#8f1d1d")),
    (r"road|asphalt", ("#5c5c66",)),
    (r"bare|barren|soil|sand|sediment|rock|desert|cleared", ("#c49a6c", "#96714a", "#e6d3b3")),
    (r"snow|ice\b|glacier", ("#dff3fa",)),
    (r"shadow", ("#3a3a44",)),
    (r"cloud", ("#e8e8e8",)),
)
# Okabe and Ito's palette, which is safe for colour-blind readers. Blue, like water, is last.
_FIRST_SPARE = "#cc79a7", "#e69f00", "#56b4e9", "#009e73", "#f0e442", "#d55e00", "#0072b2"
# Steps of the golden angle keep any number of hues far apart.
_GOLDEN_TURN = 0.381966
# Saturation and brightness, changed after every five hues so that near hues differ in shade.
_SHADES = ((0.65, 0.85), (0.45, 0.95), (0.8, 0.55))


def default_colours(names: Sequence[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
    """A different colour for each name: a natural one for common land-cover words."""
    colours, used = [], set(taken)
    spare = itertools.chain(_FIRST_SPARE, _colour_wheel())
    for name in names:
        words = name.casefold().replace("_", " ")
        natural = next((c for pattern, c in _NATURAL if re.search(rf"\b({pattern})", words)), ())
        colours.append(next(c for c in itertools.chain(natural, spare) if c not in used))
        used.add(colours[-1])
    return tuple(colours)


def _colour_wheel() -> Iterator[str]:
    for step in itertools.count():
        rgb = colorsys.hsv_to_rgb((0.78 + step * _GOLDEN_TURN) % 1, *_SHADES[step // 5 % 3])
        yield as_hex([round(255 * part) for part in rgb])


def as_hex(colour: object) -> str:
    """Turn "#rgb", "#rrggbb", a CSS name or red, green and blue from 0 to 255 into "#rrggbb".

    >>> as_hex("#0F0"), as_hex((0, 0, 255))
    ('#00ff00', '#0000ff')
    """
    if isinstance(colour, str):
        text = colour.strip().lower()
        if numbers := re.fullmatch(
            r"(?:rgba?)?\(?(\d+)[,; ]+(\d+)[,; ]+(\d+)([,; ]+[\d.]+)?\)?", text
        ):
            return as_hex(numbers.groups()[:3])
        if re.fullmatch(r"#[0-9a-f]{3}", text):
            return "#" + "".join(2 * digit for digit in text[1:])
        if re.fullmatch(r"#?[0-9a-f]{6}", text):
            return "#" + text[-6:]
        from matplotlib.colors import CSS4_COLORS

        if text in CSS4_COLORS:
            return str(CSS4_COLORS[text]).lower()
    elif isinstance(colour, Sequence) and len(colour) in (3, 4):
        parts = [str(part).strip() for part in colour[:3]]
        if all(re.fullmatch(r"[0-9]{1,3}", part) and int(part) < 256 for part in parts):
            return "#" + bytes(map(int, parts)).hex()
    raise InputError(
        f"{colour!r} is not a colour; give #rrggbb, a CSS name or three numbers from 0 to 255"
    )


def as_rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))
