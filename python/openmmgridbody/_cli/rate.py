"""gridbody rate: the association rate of a complex, against mutations and salt."""

import argparse
import io
import json
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from openmm import unit

from .._analysis.association import RATE_UNIT
from .._analysis.curves import plotCurves, saveFigure, writeCurves, writeTable
from .._bindings.devices import listGpus
from .._bindings.platforms import findPlatform
from .._builders.structure.mutations import parseMutations
from .._util.atomic_write import requireAbsent
from .._util.optional import requireExtra
from .._util.units import toPositive
from .._workflows.sweeps import runSweep
from .rate_job import Partner, RateCondition, RateOutcome, formatRate, runRateTask
from .sources import getSourceStem

_OUTPUT_SUFFIXES = ("rates.csv", "rates.png", "distances.csv", "distances.png")
_WILD_TYPE = "wild type"
_CSV_HEADER = (
    *("mutations", "ionic strength (mol/L)", "rate (1/(M s))", "standard error", "upper bound"),
    *("trajectories", "steps", "seed", "directory"),
)


class _Record(NamedTuple):
    mutations: str
    ionicStrength: float
    rate: float
    error: float
    isUpperBound: bool
    trajectoryCount: int
    stepCount: int
    seed: int
    directory: str


class _InlineExecutor(Executor):
    """Runs each call at once, so that it has all cores, shows its progress and receives Ctrl-C."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def _createExecutor(options: argparse.Namespace) -> Iterator[Executor | None]:
    if options.scheduler is not None:
        with requireExtra("dask", "--scheduler"):
            from distributed import Client
        with Client(options.scheduler) as client:  # type: ignore[no-untyped-call]
            yield client.get_executor(pure=False)
    elif len(listGpus(findPlatform(options.platform))) > 1:
        yield None
    else:
        with redirect_stderr(io.StringIO()) if options.quiet else nullcontext():
            yield _InlineExecutor()


def _validateOptions(options: argparse.Namespace) -> None:
    if options.second_structure is None:
        if options.first is None or options.second is None:
            raise ValueError(
                "With one structure file, --first and --second must name the chains of the partners."
            )
        if shared := set(options.first) & set(options.second):
            raise ValueError(f"Chain {min(shared)} is in both --first and --second; it must be in only one.")
    if options.contact and options.contact_distance is None:
        raise ValueError("--contact needs --contact-distance.")
    for ionicStrength in options.ionic_strength:
        toPositive(ionicStrength, unit.molar, "--ionic-strength", allowZero=True)
    toPositive(options.relative_error, None, "--relative-error")
    parseMutations("--mutations", " ".join(options.mutations))


def _createCondition(options: argparse.Namespace, mutant: str, ionicStrength: float) -> RateCondition:
    keywords = {"ionicStrength": ionicStrength, "pH": options.ph, "temperature": options.temperature}

    def createPartner(path: str | Path, chains: Sequence[str] | None) -> Partner:
        buildOptions = tuple(item for item in keywords.items() if item[1] is not None)
        return Partner(Path(path).absolute(), tuple(chains) if chains else None, (), buildOptions)

    bound = (
        createPartner(options.structure, options.first),
        createPartner(options.second_structure or options.structure, options.second),
    )
    unbound = options.unbound_first, options.unbound_second
    return RateCondition(
        label=f"{mutant}, {ionicStrength:g} M",
        mutations=() if mutant == _WILD_TYPE else tuple(mutant.split(",")),
        bound=bound,
        simulated=tuple(
            createPartner(source[0], source[1:]) if source else partner
            for partner, source in zip(bound, unbound, strict=True)
        ),
        contacts=tuple(map(tuple, options.contact or ())),
        contactDistance=options.contact_distance,
        minContactCount=options.min_contacts,
        samplerOptions={
            "relativeError": options.relative_error,
            "trajectoryCount": options.trajectories,
            "hydrodynamics": not options.no_hydrodynamics,
            "attractionScale": options.attraction_scale,
            "platform": options.platform,
            "encounterCount": options.encounters,
            "pathCount": options.paths,
        },
    )


def _plotRecords(path: str, records: Sequence[_Record]) -> None:
    """Plot the rate against the ionic strength for each mutant, or against the mutant if only that varies."""
    from matplotlib.figure import Figure

    isAgainstSalt = len({record.ionicStrength for record in records}) > 1
    figure = Figure((5, 3.5), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(record.mutations for record in records):
        series = sorted(record for record in records if record.mutations == name)
        axes.errorbar(
            [record.ionicStrength if isAgainstSalt else name for record in series],
            [record.rate for record in series],
            [record.error / (2 if record.isUpperBound else 1) for record in series],
            uplims=[record.isUpperBound for record in series],
            marker="o",
            markersize=4,
            capsize=3,
            label=name,
        )
    axes.set(yscale="log", ylabel="rate (M⁻¹s⁻¹)")
    if isAgainstSalt:
        axes.set(xlabel="ionic strength (mol/L)")
        axes.legend(frameon=False)
    else:
        axes.tick_params("x", labelrotation=90)
    saveFigure(path, figure)


def _computeRates(options: argparse.Namespace) -> None:
    _validateOptions(options)
    prefix = options.out or getSourceStem(options.structure)
    outputPaths = [f"{prefix}.{suffix}" for suffix in _OUTPUT_SUFFIXES]
    taskDirectory = Path(f"{prefix}.rate-tasks")
    if not taskDirectory.parent.is_dir():
        raise ValueError(f"--out is {prefix}, but the directory {taskDirectory.parent} does not exist.")
    for path in () if options.overwrite or taskDirectory.exists() else outputPaths:
        requireAbsent(path, "pass --overwrite")
    if options.overwrite and taskDirectory.exists():
        shutil.rmtree(taskDirectory)

    # In this order, further mutants can be appended to a finished scan.
    scan = [(mutant, salt) for mutant in (_WILD_TYPE, *options.mutations) for salt in options.ionic_strength]
    conditions = [_createCondition(options, *entry) for entry in scan]
    try:
        with _createExecutor(options) as executor:
            results = runSweep(
                runRateTask, conditions, seed=options.seed, executor=executor, folder=taskDirectory
            )
    except FileExistsError as conflict:
        raise FileExistsError(f"{conflict} Pass --overwrite, or another --out.") from None
    outcomes: list[RateOutcome] = [replicas[0] for replicas in results]

    records, curves = [], []
    for index, (entry, condition, outcome) in enumerate(zip(scan, conditions, outcomes, strict=True)):
        result = outcome.result
        rate, error = (value.value_in_unit(RATE_UNIT) for value in (result.rate, result.error))
        counts = result.trajectoryCount, result.stepCount, result.seed
        records.append(
            _Record(*entry, rate, error, result.isUpperBound, *counts, str(taskDirectory / f"{index}.0"))
        )
        curves.append(replace(result.rateByDistance, name=condition.label))
        for message in outcome.warnings:
            warnings.warn(f"{condition.label}: {message}", RuntimeWarning, stacklevel=1)
    writeTable(outputPaths[0], [_CSV_HEADER, *records])
    _plotRecords(outputPaths[1], records)
    writeCurves(outputPaths[2], curves)
    plotCurves(outputPaths[3], curves, isLogarithmic=True)
    for note in () if options.quiet else outcomes[0].notes:
        print(note, file=sys.stderr)
    if options.json:
        print(
            json.dumps({"results": [record._asdict() for record in records], "files": outputPaths}, indent=2)
        )
    else:
        _printTable(records, outcomes)
        print(f"Wrote {', '.join(outputPaths)}.")


def _printTable(records: Sequence[_Record], outcomes: Sequence[RateOutcome]) -> None:
    criterion = outcomes[0].criterion
    print(
        f"A reaction is {criterion.minContactCount} of {len(criterion.firstPoints)} contacts within "
        f"{criterion.distance}."
    )
    width = max(len(record.mutations) for record in records)
    print(f"{'Mutations':{width}}  I (mol/L)  Rate (1/(M s))")
    for record, outcome in zip(records, outcomes, strict=True):
        print(f"{record.mutations:{width}}  {record.ionicStrength:9g}  {formatRate(outcome.result)}")


def addCommands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "compute the association rate of a complex, for mutants and ionic strengths"
    parser = commands.add_parser(
        "rate", help=summary, description=f"{summary}. Repeat the command to resume."
    )
    parser.add_argument("structure", type=Path, help="the bound complex, as a PDB, mmCIF or PQR file")
    parser.add_argument(
        "second_structure", type=Path, nargs="?", help="the second partner, if it is in another file"
    )
    for name in ("first", "second"):
        parser.add_argument(f"--{name}", nargs="+", metavar="CHAIN", help=f"the chains of the {name} partner")
    parser.add_argument(
        "--ionic-strength", type=float, nargs="+", default=[0.15], metavar="MOLAR", help="default: 0.15"
    )
    parser.add_argument(
        "--mutations",
        nargs="+",
        default=[],
        metavar="MUTANT",
        help="such as A:R59A, or A:R59A,D:E76A for a double mutant",
    )
    parser.add_argument("--ph", type=float, help="default: 7")
    parser.add_argument("--temperature", type=float, metavar="KELVIN", help="default: 293.15")
    for name in ("first", "second"):
        parser.add_argument(
            f"--unbound-{name}",
            nargs="+",
            metavar=("FILE", "CHAIN"),
            help=f"a structure to simulate in place of the {name} partner",
        )
    criterion = parser.add_argument_group("reaction criterion (default: from the complex)")
    criterion.add_argument(
        "--contact", nargs=2, action="append", metavar="ATOM", help="such as A:59:CZ D:76:CD (repeatable)"
    )
    criterion.add_argument("--contact-distance", type=float, metavar="NM")
    criterion.add_argument("--min-contacts", type=int, metavar="N", help="default with --contact: 1")
    sampling = parser.add_argument_group("sampling")
    sampling.add_argument(
        "--relative-error", type=float, default=0.1, metavar="FRACTION", help="default: 0.1"
    )
    sampling.add_argument("--trajectories", type=float, metavar="N", help="run this many, without splitting")
    sampling.add_argument("--no-hydrodynamics", action="store_true", help="omit the Rotne-Prager coupling")
    sampling.add_argument(
        "--attraction-scale",
        type=float,
        metavar="FACTOR",
        help="on the short-range attraction (default: 0.3 in the protein model)",
    )
    sampling.add_argument("--seed", type=int, default=0, help="default: 0")
    sampling.add_argument("--platform", help="Reference, CPU, OpenCL or CUDA (default: the fastest)")
    sampling.add_argument("--scheduler", metavar="ADDRESS", help="run the scan on this Dask scheduler")
    output = parser.add_argument_group("output")
    output.add_argument("--out", metavar="PREFIX", help="of the output files (default: the structure's name)")
    output.add_argument(
        "--encounters", type=int, default=0, metavar="N", help="save this many encounter poses"
    )
    output.add_argument("--paths", type=int, default=0, metavar="N", help="save this many reactive paths")
    output.add_argument("--overwrite", action="store_true", help="discard earlier output instead of resuming")
    output.add_argument("--json", action="store_true", help="print JSON in place of the table")
    output.add_argument("--quiet", action="store_true", help="hide the progress and the builder's notes")
    parser.set_defaults(command=_computeRates)
