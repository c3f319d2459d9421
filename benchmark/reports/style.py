"""One style for each sampler, in every figure and on the page."""

from collections.abc import Iterable
from dataclasses import dataclass

from .paper import facts

# Paul Tol's muted and vibrant schemes and Okabe and Ito's, all made for colour-blind readers.
MUTED = [
    "#999933",
    "#88CCEE",
    "#DDCC77",
    "#44AA99",
    "#117733",
    "#332288",
    "#CC6677",
    "#AA4499",
    "#000000",
]
VIBRANT = ["#0077BB", "#33BBEE", "#009988", "#EE7733", "#CC3311", "#EE3377"]
OKABE_ITO = ["#E69F00", "#56B4E9", "#0072B2", "#882255", "#D55E00", "#009E73", "#CC79A7"]
OTHERS = ["#EE3333", "#4477AA", "#228833", "#CCBB44", "#66CCEE", "#AA3377", "#777777"]
MARKERS = "ov^<>sDP*"


@dataclass(frozen=True)
class Style:
    colour: str
    line: str
    marker: str


def sampler_styles(samplers: Iterable[str]) -> dict[str, Style]:
    """Beyond nine, colours come close, so each group also has a line style of its own."""
    own = [name for name in dict.fromkeys(samplers) if name not in facts.SAMPLER_TITLES]
    groups = (
        (facts.NINE, MUTED, "-", MARKERS),
        (facts.VARIANTS, VIBRANT, ":", "dph"),
        (facts.REFERENCES, OKABE_ITO, "--", "Xh"),
        (own, OTHERS, "-.", "H8d"),
    )
    return {
        name: Style(colours[i % len(colours)], line, markers[i % len(markers)])
        for names, colours, line, markers in groups
        for i, name in enumerate(names)
    }
