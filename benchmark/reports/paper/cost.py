"""What MDCNS costs."""

import pandas as pd

from ..cells import usual_hardware
from ..table import Band, Table, entries
from ..views import View


def cost_table(view: View) -> Table:
    """Against DNS+, where both ran on one machine."""
    tidy, bands, machines = [], [], set()
    for panel in view.ordered:
        cells = [cell for name in ("mdcns", "dns+") if (cell := view.cells(panel).get(name))]
        hardware = usual_hardware(cells)
        times = [found for cell in cells if (found := cell.times(hardware))]
        if len(times) == 2:
            machines.add(hardware)
            (epoch, best), (base_epoch, base_best) = times
            seconds = {"mdcns_epoch_seconds": epoch, "dns+_epoch_seconds": base_epoch}
            ratios = {"epoch_ratio": epoch / base_epoch, "ratio_to_best_epoch": best / base_best}
            tidy.append(panel._asdict() | seconds | ratios)
            texts = [f"{v:.2f}" for v in seconds.values()] + [f"{v:.2f}×" for v in ratios.values()]
            bands.append(Band(view.panel_title(panel), [entries(*texts)]))
    header = ["Setting", "MDCNS, s an epoch", "DNS+, s an epoch", "An epoch", "To the best epoch"]
    notes = "Training time at the fastest seed's pace, and MDCNS's as a multiple of DNS+'s."
    if len(machines) > 1:
        notes += " The rows differ in machine or set-up, so compare seconds only within a row."
    return Table("cost", "What MDCNS costs", notes, header, bands, pd.DataFrame(tidy), 1)
