"""One self-contained page for a view."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import jinja2

from .paper import facts
from .statistics import LEVEL
from .style import Style
from .views import HEADLINE, Panel, View


def headlines(view: View) -> list[str]:
    """For each data set, the two best samplers where the most were run."""
    lines = []
    for dataset in view.datasets:
        panels = [Panel(dataset, *pair) for pair in view.pairs]
        panel = max(panels, key=lambda p: len(view.cells(p)))
        ranked = sorted(view.cells(panel).items(), key=lambda pair: -pair[1].mean(HEADLINE))
        (name, best), where = ranked[0], view.panel_title(panel)
        title, score = view.title("sampler", name), f"NDCG@10 {best.mean(HEADLINE):.4f}"
        if len(ranked) == 1:
            lines.append(f"{where}: {title} has {score}.")
            continue
        name, second = ranked[1]
        p = best.estimate(HEADLINE, less=second).p
        level = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
        lines.append(
            f"{where}: {title} is the best of {len(ranked)} samplers, with {score}. Its lead over "
            f"{view.title('sampler', name)} ({second.mean(HEADLINE):.4f}) is "
            f"{'' if p < LEVEL else 'not '}significant ({level})."
        )
    return lines


def page(view: View, styles: dict[str, Style], **parts: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    colours = {view.title("sampler", name): styles[name].colour for name in view.samplers}
    return templates.get_template("page.html.jinja").render(
        view=view,
        headlines=headlines(view),
        colours=colours | {facts.LAST_ABLATION: styles["dns+"].colour},
        base64=lambda data: b64encode(data).decode(),
        **parts,
    )
