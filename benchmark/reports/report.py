"""One report: which tables a view gets, and which of them leads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..storage.records import Failure
from . import context
from .breakdowns import breakdowns, leading_metric
from .comparison import Comparison
from .layout import Layout
from .metrics import HEADLINE
from .paper.study import PaperStudy
from .paper.tables import is_plugin
from .studies import Point
from .style import sampler_styles
from .table import Table
from .views import View

MOST_SERIES = 12


@dataclass(frozen=True)
class Request:
    """What a command wants of its report, beyond a view's runs."""

    keys: frozenset[str] = frozenset()
    """Of the runs that it asked for."""
    metrics: Sequence[str] = ()
    narrowed: bool = False
    """It asked for some of the stored runs only."""
    description: str = ""
    layouts: list[Layout] = field(default_factory=list)
    """Its study's tables."""
    earlier_layouts: list[Layout] = field(default_factory=list)
    """Those of the folder's other studies, which are only written to files."""
    points: list[Point] = field(default_factory=list)
    earlier_points: list[Point] = field(default_factory=list)
    """The latest other sweep's, which keeps its figure until there is a new one."""
    failures: list[Failure] = field(default_factory=list)
    other_views: list[View] = field(default_factory=list)


class Report:
    def __init__(self, view: View, request: Request) -> None:
        self.view, self.request, self.points = view, request, request.points
        self.study_tables = [Comparison(layout) for layout in request.layouts]
        own_study = bool(request.layouts or request.points)
        self.paper = PaperStudy(view, request.keys, request.metrics, request.narrowed, own_study)
        self.comparisons = self.study_tables or self.paper.comparisons
        """Those on the page."""
        self.lead = self._lead()
        self.metric = leading_metric(self.lead) if self.lead else HEADLINE
        self.breakdowns = [Comparison(each) for each in breakdowns(self.lead)] if self.lead else []
        self.own_rows, self.figure_rows = self._rows() if self.lead else ([], [])
        rows = [*self.own_rows, *(row for c in self.comparisons for row in c.layout.rows)]
        swept = [point.row for point in self.points or request.earlier_points]
        self.styles = sampler_styles([*rows, *swept, *view.samplers])
        behind = [context.tuning_table(view), context.settings_table(view, request.other_views)]
        self.context = [
            table for table in (*behind, *([] if own_study else [self.paper.cost])) if table.bands
        ]

    @property
    def tables(self) -> list[Table]:
        """Those of the page and of `tables.tex`, less the comparison with the paper."""
        return [*(c.table for c in (*self.comparisons, *self.breakdowns)), *self.context]

    def _lead(self) -> Layout | None:
        """The table whose rows the figures show: the study's first, or that of the most runs."""
        layouts = [c.layout for c in self.comparisons if c.layout.shown]
        if self.study_tables or not layouts:
            return next(iter(layouts), None)

        def size(layout: Layout) -> tuple[int, bool, int]:
            asked = sum(r.key in self.request.keys for c in layout.shown for r in c.records)
            return asked > 0, layout is self.comparisons[0].layout, len(layout.shown)

        return max(layouts, key=size)

    def _rows(self) -> tuple[list[str], list[str]]:
        """The user's own rows, and those of the figures: first theirs, then those asked for."""
        assert self.lead
        cells = [(row, cell) for found in self.lead.cells.values() for row, cell in found.items()]
        own = {row for row, cell in cells if is_plugin(cell)}
        asked = {
            row for row, cell in cells if any(r.key in self.request.keys for r in cell.records)
        }
        panels = Counter(row for row, _ in cells)
        run = [row for row in self.lead.rows if row in panels]
        chosen = sorted(run, key=lambda row: (row not in own, row not in asked, -panels[row]))
        chosen = chosen[:MOST_SERIES]
        return [row for row in chosen if row in own], [row for row in run if row in chosen]
