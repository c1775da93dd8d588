"""gridbody virial: the second virial coefficient of one or two bodies, against salt and pH."""

import argparse
import itertools
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from openmm import unit
from tqdm import tqdm

from .._analysis.curves import Curve, plotCurves, saveFigure, writeCurves, writeTable
from .._analysis.virial import B22_UNIT, VirialCoefficient, computeVirialCoefficient
from .._bindings.platforms import findPlatform
from .._core.body_type import BodyType
from .._util.atomic_write import requireAbsent
from .._util.units import NM, toPositive
from .sources import addSourceOptions, createType, getSourceKind, getSourceStem, listSources

_OUTPUT_SUFFIXES = ("virial.csv", "virial.png", "pmf.csv", "pmf.png")
_DEFAULT_PH = 7.0
# In kJ/mol.
_NEGLIGIBLE_ENERGY = 0.05
_TAIL_POINT_COUNT = 10
_TABLE_ROW = "{:>5}  {:>9}  {:>24}  {:>22}"


class _Record(NamedTuple):
    """The result for one condition. A saved type has no pH, and may have no ionic strength."""

    pH: float | None
    ionicStrength: float | None
    temperature: float
    b22: float
    b22Error: float
    b2: float
    b2Error: float
    sampleCount: int
    isConverged: bool
    seed: int


_CSV_HEADER = (
    *("pH", "ionic strength (mol/L)", "temperature (K)", "B22 (mol mL/g^2)", "B22 standard error"),
    *("B2 (nm^3)", "B2 standard error", "samples", "converged", "seed"),
)


def _formatOptional(value: float | None) -> str:
    return "-" if value is None else f"{value:g}"


def _formatCondition(pH: float | None, ionicStrength: float | None) -> str:
    labels = (("pH {:g}", pH), ("{:g} M", ionicStrength))
    return ", ".join(label.format(value) for label, value in labels if value is not None)


def _sampleWithProgress(
    types: Sequence[BodyType], label: str, options: argparse.Namespace
) -> VirialCoefficient:
    with tqdm(desc=label, unit="pose", unit_scale=True, leave=False, disable=options.quiet) as progressBar:

        def showProgress(sampleCount: int, expectedSampleCount: int) -> None:
            progressBar.total = expectedSampleCount
            progressBar.update(sampleCount - progressBar.n)

        return computeVirialCoefficient(
            types[0],
            types[-1],
            options.seed,
            options.platform,
            absoluteError=None if options.error is None else unit.Quantity(options.error, B22_UNIT),
            relativeError=options.relative_error,
            maxSampleCount=options.max_samples,
            reportProgress=showProgress,
        )


def _createRecord(pH: float | None, ionicStrength: float | None, result: VirialCoefficient) -> _Record:
    return _Record(
        pH,
        ionicStrength,
        result.temperature.value_in_unit(unit.kelvin),
        result.b22.value_in_unit(B22_UNIT),
        result.b22Error.value_in_unit(B22_UNIT),
        result.b2.value_in_unit(NM**3),
        result.b2Error.value_in_unit(NM**3),
        result.sampleCount,
        result.isConverged,
        result.seed,
    )


def _printRecord(record: _Record, isFirst: bool) -> None:
    if isFirst:
        print(_TABLE_ROW.format("pH", "I (mol/L)", "B22 (1e-4 mol mL/g^2)", "B2 (nm^3)"))
    cells = (
        _formatOptional(record.pH),
        _formatOptional(record.ionicStrength),
        f"{1e4 * record.b22:.4g} +- {1e4 * record.b22Error:.2g}",
        f"{record.b2:.4g} +- {record.b2Error:.2g}",
    )
    print(_TABLE_ROW.format(*cells), flush=True)


def _plotRecords(path: str, records: Sequence[_Record]) -> None:
    """Plot B22 against the ionic strength for each pH, or against the pH if only that varies."""
    from matplotlib.figure import Figure

    isAgainstPh = len(records) > 1 and len({record.ionicStrength for record in records}) == 1
    series: dict[str, list[tuple[float, float, float]]] = {}
    for record in records:
        label = _formatCondition(*((None, record.ionicStrength) if isAgainstPh else (record.pH, None)))
        x = record.pH if isAgainstPh else record.ionicStrength
        series.setdefault(label, []).append((x or 0, 1e4 * record.b22, 1e4 * record.b22Error))
    figure = Figure((5, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="0.8", linewidth=1)
    for label, points in series.items():
        positions, values, errors = np.transpose(sorted(points))
        axes.errorbar(positions, values, errors, marker="o", markersize=4, capsize=3, label=label)
    axes.set(xlabel="pH" if isAgainstPh else "ionic strength (mol/L)", ylabel="B₂₂ (10⁻⁴ mol mL/g²)")
    if any(series):
        axes.legend(frameon=False)
    saveFigure(path, figure)


def _cropTail(curve: Curve) -> Curve:
    """Remove the flat tail of a potential of mean force, which would compress the well in a plot."""
    significantIndices = np.flatnonzero(np.abs(curve.y) > _NEGLIGIBLE_ENERGY)
    end = significantIndices[-1] + _TAIL_POINT_COUNT if significantIndices.size > 0 else None
    return replace(curve, x=curve.x[:end], y=curve.y[:end], errors=curve.errors[:end])


def _computeSeries(options: argparse.Namespace) -> None:
    sources = listSources(options)
    prefix = options.out or "-".join(dict.fromkeys(map(getSourceStem, sources)))
    outputPaths = [f"{prefix}.{suffix}" for suffix in _OUTPUT_SUFFIXES]
    # These checks precede the sampling, so that no result is lost to a late error.
    for path in () if options.overwrite else outputPaths:
        requireAbsent(path, "pass --overwrite")
    if not (outputDirectory := Path(outputPaths[0]).parent).is_dir():
        raise ValueError(f"--out is {prefix}, but the directory {outputDirectory} does not exist.")
    for ionicStrength in options.ionic_strength or ():
        toPositive(ionicStrength, unit.molar, "--ionic-strength", allowZero=True)
    findPlatform(options.platform)

    hasStructure = "structure" in map(getSourceKind, sources)
    conditions = itertools.product(
        options.ph or [_DEFAULT_PH if hasStructure else None], options.ionic_strength or [None]
    )
    records: list[_Record] = []
    curves: list[Curve] = []
    for pH, ionicStrength in conditions:
        types = [
            createType(source, options, index, ph=pH, ionic_strength=ionicStrength)
            for index, source in enumerate(sources)
        ]
        for bodyType in () if records or options.quiet else types:
            for note in bodyType.notes:
                print(f"{bodyType.name}: {note}", file=sys.stderr)
        solvent = types[0].solvent or types[-1].solvent
        molarity = None if solvent is None else solvent.ionicStrength.value_in_unit(unit.molar)
        label = _formatCondition(pH, molarity)
        result = _sampleWithProgress(types, label, options)
        records.append(_createRecord(pH, molarity, result))
        curves.append(replace(result.potentialOfMeanForce, name=label or result.potentialOfMeanForce.name))
        if not options.json:
            _printRecord(records[-1], len(records) == 1)

    writeTable(outputPaths[0], [_CSV_HEADER, *records])
    _plotRecords(outputPaths[1], records)
    writeCurves(outputPaths[2], curves)
    plotCurves(outputPaths[3], [_cropTail(curve) for curve in curves])
    if options.json:
        document: dict[str, Any] = {"results": [record._asdict() for record in records], "files": outputPaths}
        print(json.dumps(document, indent=2))
    else:
        print(f"Wrote {', '.join(outputPaths)}.")


def addCommands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "compute the second virial coefficient and the potential of mean force"
    parser = commands.add_parser("virial", help=summary, description=summary)
    parser.add_argument("first", type=Path, help="a structure, a mesh, or a saved type (.npz)")
    parser.add_argument("second", type=Path, nargs="?", help="the other body of an unlike pair")
    parser.add_argument("--out", metavar="PREFIX", help="of the output files (default: the sources' names)")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--quiet", action="store_true", help="hide the progress and the builder's notes")
    addSourceOptions(parser, hasSecond=True, isSeries=True)
    sampling = parser.add_argument_group("sampling")
    sampling.add_argument("--platform", help="Reference, CPU, OpenCL or CUDA (default: the fastest)")
    sampling.add_argument("--seed", type=int, help="default: a random one")
    sampling.add_argument(
        "--error", type=float, metavar="B22", help="stop at this standard error, in mol mL/g^2, such as 1e-5"
    )
    sampling.add_argument(
        "--relative-error", type=float, metavar="FRACTION", help="stop at this relative standard error"
    )
    sampling.add_argument(
        "--max-samples", type=float, default=1e8, metavar="N", help="the limit on poses (default: 1e8)"
    )
    parser.set_defaults(command=_computeSeries)
