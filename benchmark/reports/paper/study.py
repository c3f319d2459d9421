"""The paper as a study of a view: its tables and, where it is the subject, its claims."""

from collections.abc import Collection, Sequence

from ..comparison import Comparison
from ..context import data_table
from ..table import Table
from ..views import View
from . import claims, facts
from .cost import cost_table
from .reproduction import agreement, beside_paper, follows_the_paper, released_cells
from .tables import is_plugin, paper_layouts

DATA_NOTES = (
    "A dash is a data set without a run. The paper's Health row has the counts of Amazon Home and "
    "Kitchen, while its logs and this benchmark use Health and Personal Care. The paper gives no "
    "recipe for KuaiRand."
)


class PaperStudy:
    """`keys` are the runs that the command asked for. `own_study` says that it had another aim."""

    def __init__(
        self,
        view: View,
        keys: Collection[str],
        metrics: Sequence[str],
        narrowed: bool,
        own_study: bool,
    ) -> None:
        cells = [cell for found in view.panels.values() for cell in found.values()]
        asked = [cell for cell in cells if any(record.key in keys for record in cell.records)]
        self.is_subject = (
            follows_the_paper(view)
            and not own_study
            and not any(map(is_plugin, asked or cells))
            and any(cell.settings.dataset in facts.DATASETS for cell in asked or cells)
        )
        # Tables 3 to 7 follow the paper's text. A run that follows its release with other options
        # stands beside the paper's figure instead.
        hidden = [
            cell
            for cell in (released_cells(view).values() if self.is_subject else ())
            if cell not in asked
            and (cell.sampler == "srns-release" or any(m.changed for m in cell.settings.methods))
        ]
        self.comparisons = [
            Comparison(each) for each in paper_layouts(view, metrics, hidden, narrowed)
        ]
        self.findings: list[claims.Finding] = []
        self.versus: list[Table] = []
        self.cost = cost_table(view)
        self.data = data_table(view, {})
        if self.is_subject:
            self.findings, verdicts = claims.judge(view)
            self.versus = [verdicts, beside_paper(view), agreement(view)]
            self.data = data_table(view, facts.TABLE2, DATA_NOTES)
