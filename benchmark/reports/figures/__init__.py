"""The figures of one view. Each is left out until there are runs for it."""

import warnings

import matplotlib as mpl

from ..style import Style
from ..views import View
from . import overviews, training
from .canvas import THEME, Canvas, Picture

FIGURES = (
    *(training.losses, training.time, training.validation),
    *(overviews.ranks, overviews.gains, training.diagnostics, overviews.sensitivity),
)


def pictures(view: View, styles: dict[str, Style]) -> list[Picture]:
    with mpl.rc_context(THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        canvas = Canvas(view, styles)
        return [picture for draw in FIGURES if (picture := draw(canvas))]
