"""Fills a template. Everything is escaped, and the page may load nothing and run nothing."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import jinja2
import msgspec
import numpy as np

from arnlu import __version__
from arnlu.evaluation.metrics.bootstrap import Estimate
from arnlu.evaluation.reports.excerpts import clipped
from arnlu.records.files import FilePath

_COLOURS = "#1f5fbf", "#c2410c", "#15803d", "#7e22ce", "#57534e", "#a16207"
_MARKERS = "o", "s", "^", "D", "v"  # so that colour is not the only difference
_NAMES = {"jga": "joint goal accuracy", "jga_true_previous": "the same, from the true previous state"}


class Line(NamedTuple):
    name: str
    x_values: Sequence[float]
    scores: Sequence[Estimate]


class Chart(NamedTuple):
    x_label: str
    metric: str
    lines: Sequence[Line]
    has_diagonal: bool = False


def _metric_name(name: str) -> str:
    words = (word.upper() if word in ("f1", "slu", "wer", "cer", "auroc") else word for word in name.split("_"))
    return _NAMES.get(name) or " ".join(words)


def _picture(chart: Chart) -> str:
    """SVG, as the source of an image: there it can neither run nor clash with another chart's ids."""
    from matplotlib import rc_context  # half a second that a page with no chart does not need
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    style: Any = {"text.parse_math": False, "svg.hashsalt": "arnlu", "font.size": 11, "svg.fonttype": "none"}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure((5.6, 3.5 + 0.12 * len(chart.lines)), layout="constrained")
        axes = figure.subplots()
        if chart.has_diagonal:
            axes.plot([0, 100], [0, 100], color="#a8a29e", linestyle="--", linewidth=1)
        handles = []
        for line, colour, marker in zip(chart.lines, cycle(_COLOURS), cycle(_MARKERS)):
            values = [100 * score.value for score in line.scores]
            handles += axes.plot(line.x_values, values, color=colour, marker=marker, markersize=4)
            low, high = 100 * np.array([(score.low, score.high) for score in line.scores], float).T  # None is NaN
            axes.fill_between(line.x_values, low, high, color=colour, alpha=0.1, linewidth=0)
        axes.set(xlabel=chart.x_label, ylabel=f"{_metric_name(chart.metric)} (%)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        names = ["".join(filter(str.isprintable, clipped(line.name, 24))) for line in chart.lines]
        figure.legend(handles, names, loc="outside upper center", ncols=2, frameon=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def render(
    template: str, figures: object, output: FilePath, charts: Callable[[], Mapping[str, Sequence[Chart]]] = dict
) -> bytes:
    if str(output).lower().removesuffix(".gz").endswith(".json"):
        return msgspec.json.format(msgspec.json.encode(figures)) + b"\n"
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("arnlu.evaluation.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"picture": _picture, "metric": _metric_name, "clipped": clipped, "number": "{:,}".format}
    return pages.get_template(template).render(report=figures, charts=charts(), version=__version__).encode()
