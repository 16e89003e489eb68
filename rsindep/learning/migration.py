"""Headers of earlier model formats, in today's form."""

from typing import Any


def migrated(header: dict[str, Any], version: int) -> dict[str, Any]:
    return _from_format_1(header) if version == 1 else header


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    old = header["inputs"]
    # Format 1 describes only the bands that it reads. A scaling that they share held for all.
    given = [band for band in old["bands"].values() if band["scaling_given"]]
    is_shared = len({(band["scale"], band["offset"]) for band in given}) == 1
    unread = (
        given[0] if is_shared else {"dtype": "", "scale": 1, "offset": 0, "scaling_given": False}
    )
    inputs = {
        "names": old["features"],
        "features": [
            {"kind": "NormalisedDifference", "inputs": operands, "outputs": [name]}
            for name, operands in old["indices"].items()
        ],
        "bands": {name: old["bands"].get(name, unread) for name in old["supplied"]},
        "named": old["named"],
        "knew_products": False,
    }
    about = {key: header[key] for key in ("kernel", "held_out_by", "folds")} | {
        "notices": list[str](),
        "buffer": 0,
        "spatial": "off",
    }
    return {
        "kind": "classify",
        "legend": header["legend"],
        "inputs": inputs,
        "about": about,
        "scores": {},
        "trained_on": [],
    }
