"""Measured curves, as tables and as plots."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._util.atomic_write import openAtomicWriter
from .._util.compression import PathLike
from .._util.units import Array


@dataclass(frozen=True)
class Curve:
    """Values `y` with their standard `errors` at the points `x`, in the units that the labels state."""

    name: str
    xLabel: str
    yLabel: str
    x: Array
    y: Array
    errors: Array


def writeTable(path: PathLike, rows: Iterable[Sequence[Any]]) -> None:
    """Write rows as CSV. Text that a spreadsheet would parse as a formula is prefixed with an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        for row in rows
    )
    with openAtomicWriter(path) as stream:
        stream.write(text.getvalue().encode())


def writeCurves(path: PathLike, curves: Sequence[Curve]) -> None:
    """Write curves with common axes as CSV, with one row for each point, in the units of the labels."""
    header = "type", curves[0].xLabel, curves[0].yLabel, "standard error"
    points = (
        (curve.name, *point)
        for curve in curves
        for point in zip(curve.x.tolist(), curve.y.tolist(), curve.errors.tolist(), strict=True)
    )
    writeTable(path, [header, *points])


def plotCurves(path: PathLike, curves: Sequence[Curve], isLogarithmic: bool = False) -> None:
    """Plot curves with common axes, with a band of one standard error. The suffix selects the format.

    With `isLogarithmic`, the y axis is logarithmic.
    """
    from matplotlib.figure import Figure

    figure = Figure((5, 3.5), layout="constrained")
    axes = figure.subplots()
    lines = []
    for curve in curves:
        lines += axes.plot(curve.x, curve.y)
        axes.fill_between(curve.x, curve.y - curve.errors, curve.y + curve.errors, alpha=0.3, linewidth=0)
    axes.set(xlabel=curves[0].xLabel, ylabel=curves[0].yLabel.replace("^2", "²"))
    if isLogarithmic and any((curve.y > 0).any() for curve in curves):
        axes.set_yscale("log", nonpositive="mask")
    for text in axes.legend(lines, [curve.name for curve in curves], frameon=False).get_texts():
        text.set_parse_math(False)
    saveFigure(path, figure)


def saveFigure(path: PathLike, figure: Any) -> None:
    with openAtomicWriter(path) as stream:
        figure.savefig(stream, format=Path(path).suffix[1:] or "png", dpi=130)
