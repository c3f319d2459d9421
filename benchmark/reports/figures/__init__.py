"""The figures of one report. Each is left out until there are runs for it."""

import warnings
from typing import TYPE_CHECKING

from ..groups import GROUPS

if TYPE_CHECKING:
    from ..report import Report
    from .canvas import Picture


def pictures(report: "Report") -> "list[Picture]":
    import matplotlib  # These are slow to import.

    from ..paper import figures as paper
    from . import overviews, sensitivity, training
    from .canvas import THEME, Canvas

    with matplotlib.rc_context(THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        styles, drawn = report.styles, []
        points = report.points or report.request.earlier_points
        drawn.append(swept := sensitivity.sweeps(points, report.metric, styles))
        if report.lead:
            canvas = Canvas(report.lead, report.figure_rows, styles)
            drawn.append(training.logs(canvas, report.own_rows))
            if not report.study_tables:
                drawn += [paper.losses(canvas), paper.gains(report.view, report.figure_rows)]
            drawn += [training.time(canvas), training.validation(canvas), overviews.ranks(canvas)]
            for table in report.breakdowns:
                if table.layout.name in GROUPS:
                    drawn.append(overviews.by_group(canvas, table.layout))
            drawn.append(training.diagnostics(canvas))
        drawn.append(sensitivity.trials(report.view, styles, "trials" if swept else "sensitivity"))
    return [picture for picture in drawn if picture]
