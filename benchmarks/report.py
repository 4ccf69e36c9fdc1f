"""Medians, as a table and a chart."""

from pathlib import Path

from matplotlib.figure import Figure
from tabulate import tabulate

from benchmarks.figures import Figures

BASELINE = "usual job"


def table(figures: Figures) -> str:
    rows = []
    for case, measures in figures.items():
        for name, values in measures.items():
            middle = figures.median(case, name)
            ratio = f"{figures.median(case, BASELINE) / middle:.2f}" if BASELINE in measures and _is_time(name) else ""
            rows.append([case, name, len(values), f"{middle:.2f}", f"{min(values):.2f} to {max(values):.2f}", ratio])
    headers = ["Case", "Measure", "Runs", "Median", "Range", "Times as fast as the usual job"]
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)


def chart(figures: Figures, path: Path) -> None:
    figure = Figure(figsize=(8, 1.9 * len(figures)), layout="constrained")
    for axes, case in zip(figure.subplots(len(figures), squeeze=False)[:, 0], figures, strict=True):
        names = list(filter(_is_time, figures[case])) or list(figures[case])
        colours = ["tab:blue" if name.startswith("firn") else "darkgray" for name in names]
        axes.bar_label(axes.barh(names, [figures.median(case, name) for name in names], color=colours), fmt=" %.1f s")
        axes.set_title(case, loc="left")
        axes.invert_yaxis()
        axes.margins(x=0.15)
    figure.savefig(path)


def _is_time(name: str) -> bool:
    return not name.endswith(")")
