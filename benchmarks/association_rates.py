"""Compute the measured association rates of a table, and compare them.

MEASUREMENTS is a directory with association_rates.tsv and structures/. Each finished rate is appended to
RESULTS, and is not computed again.
"""

import argparse
import collections
import csv
import itertools
import multiprocessing
import os
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from openmm import unit

import openmmgridbody as gb

DEFAULT_IONIC_STRENGTH, DEFAULT_PH, TEMPERATURE = 0.15, 7.0, 298.0
FAST_RATE = 1e7
RATE_UNIT = (unit.molar * unit.second) ** -1


class Case(NamedTuple):
    """The input of one rate. Rows of several series can share it."""

    structure: str
    firstChains: str
    secondChains: str
    mutations: str
    ionicStrength: float
    pH: float

    def getKey(self) -> str:
        return " ".join(map(str, self))


class Measurement(NamedTuple):
    series: str
    case: Case
    rate: float
    wildTypeRate: float
    hasIonicStrength: bool

    def isChargeMutant(self) -> bool:
        mutations = self.case.mutations.split(",") if self.case.mutations else []
        charges = {"D": -1, "E": -1, "K": 1, "R": 1}
        return any(charges.get(text[0], 0) != charges.get(text[-1], 0) for text in mutations)

    def isTargetSeries(self) -> bool:
        """Whether diffusion is expected to decide the effect of a mutation: a fast pair, or TEM1-BLIP."""
        return self.wildTypeRate > FAST_RATE or self.series.startswith("1JTG")

    def getPriority(self) -> int:
        if not self.case.mutations:
            return 0
        return 3 if not self.isChargeMutant() else 1 if self.isTargetSeries() else 2


def readMeasurements(directory: Path) -> list[Measurement]:
    with (directory / "association_rates.tsv").open() as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["structure"]]
    return [
        Measurement(
            row["series"],
            Case(
                row["structure"],
                row["chains_1"],
                row["chains_2"],
                "" if row["mutations"] == "none" else row["mutations"],
                float(row["ionic_strength_M"] or DEFAULT_IONIC_STRENGTH),
                float(row["pH"] or DEFAULT_PH),
            ),
            float(row["kon_per_M_s"]),
            float(row["wild_type_kon_per_M_s"]),
            bool(row["ionic_strength_M"]),
        )
        for row in rows
    ]


def listPartners(directory: Path, case: Case) -> list[tuple[Path, str, tuple[str, ...], float, float]]:
    """Return the arguments of buildType() for both partners. The table writes "A:K27A" as "KA27A"."""
    files = case.structure.split()
    partners = []
    for name, label in zip((files[0], files[-1]), (case.firstChains, case.secondChains), strict=True):
        chains = "" if label.startswith("file") else label
        mutations = [f"{m[1]}:{m[0]}{m[2:]}" for m in case.mutations.split(",") if m and m[1] in chains]
        partners.append(
            (directory / "structures" / name, chains, tuple(mutations), case.ionicStrength, case.pH)
        )
    return partners


def buildType(
    path: Path, chains: str, mutations: tuple[str, ...], ionicStrength: float, pH: float
) -> gb.BodyType:
    with warnings.catch_warnings(action="ignore", category=gb.StructureWarning):
        return gb.BodyType.fromStructure(
            path,
            chains=list(chains) or None,
            mutations=mutations,
            ionicStrength=ionicStrength,
            pH=pH,
            temperature=TEMPERATURE,
        )


def buildAhead(directory: Path, cases: list[Case]) -> Iterator[tuple[Case, list[Future[gb.BodyType]]]]:
    """Yield each case with its types, which other processes build while the rates before it are sampled."""
    workerCount = max(len(os.sched_getaffinity(0)) - 2, 1)
    futures: dict[tuple[object, ...], Future[gb.BodyType]] = {}
    queue: collections.deque[tuple[Case, list[Future[gb.BodyType]]]] = collections.deque()
    with ProcessPoolExecutor(workerCount, multiprocessing.get_context("spawn")) as pool:
        for case in cases:
            pair = []
            for partner in listPartners(directory, case):
                pair.append(futures.get(partner) or pool.submit(buildType, *partner))
                if not partner[2]:
                    futures[partner] = pair[-1]
            queue.append((case, pair))
            if len(queue) > 2 * workerCount:
                yield queue.popleft()
        yield from queue


def readResults(path: Path) -> dict[str, tuple[float, float]]:
    """Return the rate and its error by the key of each case."""
    if not path.exists():
        return {}
    with path.open() as stream:
        return {row[0]: (float(row[1]), float(row[2])) for row in csv.reader(stream)}


def appendRate(
    path: Path,
    case: Case,
    first: gb.BodyType,
    second: gb.BodyType,
    relativeError: float,
    attractionScale: float | None,
) -> None:
    start = time.perf_counter()
    result = gb.computeAssociationRate(
        first, second, None, relativeError, seed=1, attractionScale=attractionScale
    )
    values = (quantity.value_in_unit(RATE_UNIT) for quantity in (result.rate, result.error))
    row = case.getKey(), *(f"{value:.4g}" for value in values), f"{time.perf_counter() - start:.2f}"
    with path.open("a") as stream:
        csv.writer(stream).writerow([*row, result.trajectoryCount, result.stepCount])
    print(*row, flush=True)


def computeMissingRates(measurements: list[Measurement], options: argparse.Namespace) -> None:
    finished = readResults(options.results)
    selected = sorted(
        (m for m in measurements if m.getPriority() <= options.extent), key=Measurement.getPriority
    )
    cases = [case for case in dict.fromkeys(m.case for m in selected) if case.getKey() not in finished]
    for case, futures in buildAhead(options.measurements, cases):
        try:
            first, second = (future.result() for future in futures)
        except ValueError as error:
            print(f"{case.getKey()}: {error}", flush=True)
            continue
        relativeError = options.mutant_error if case.mutations else options.wild_type_error
        appendRate(options.results, case, first, second, relativeError, options.attraction_scale)


def listWildTypes(
    measurements: list[Measurement], rates: dict[str, float]
) -> dict[Measurement, tuple[float, float]]:
    """Return the measured and the computed log10 rate of each wild type."""
    return {
        m: (np.log10(m.rate), np.log10(rates[m.case.getKey()]))
        for m in measurements
        if not m.case.mutations and m.case.getKey() in rates
    }


def listRatios(
    measurements: list[Measurement], rates: dict[str, float]
) -> dict[Measurement, tuple[float, float]]:
    """Return the measured and the computed log10 ratio of each mutant to its wild type."""
    ratios: dict[Measurement, tuple[float, float]] = {}
    for m in measurements:
        keys = m.case.getKey(), m.case._replace(mutations="").getKey()
        if m.case.mutations and set(keys) <= rates.keys():
            ratios[m] = np.log10(m.rate / m.wildTypeRate), np.log10(rates[keys[0]] / rates[keys[1]])
    return ratios


def printErrors(label: str, points: list[tuple[float, float]], isRatio: bool) -> None:
    """Print the RMS error, and that of predicting no effect or the mean."""
    if points:
        measured, computed = np.transpose(points)
        baseline = np.sqrt(np.mean(measured**2)) if isRatio else measured.std()
        rms = np.sqrt(np.mean((computed - measured) ** 2))
        print(
            f"| {label} | {len(points)} | {rms:.2f} | {np.mean(computed - measured):+.2f} | {baseline:.2f} |"
        )


def plotPanels(path: Path, panels: dict[str, dict[str, list[tuple[float, float]]]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 4.4), layout="constrained")
    for axes, (quantity, groups) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for (label, points), style in zip(groups.items(), ("C0o", "C1x"), strict=True):
            axes.plot(*np.reshape(points, (-1, 2)).T, style, markersize=4, label=label if points else None)
        limits = min(axes.get_xlim() + axes.get_ylim()), max(axes.get_xlim() + axes.get_ylim())
        axes.plot(limits, limits, color="0.7", linewidth=1, zorder=0)
        axes.set(xlabel=f"measured {quantity}", ylabel="computed", xlim=limits, ylim=limits, aspect=1)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "--extent",
        type=int,
        default=3,
        help="-1: nothing; 0: wild types; 1: also the charge mutants of fast pairs and TEM1-BLIP; "
        "2: all charge mutants; 3: all rows",
    )
    parser.add_argument("--wild-type-error", type=float, default=0.1)
    parser.add_argument("--mutant-error", type=float, default=0.2)
    parser.add_argument("--attraction-scale", type=float)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    measurements = readMeasurements(options.measurements)
    computeMissingRates(measurements, options)

    rates = {key: rate for key, (rate, _) in readResults(options.results).items()}
    wildTypes, ratios = listWildTypes(measurements, rates), listRatios(measurements, rates)
    wildTypeGroups = {
        "Wild types, known ionic strength": [p for m, p in wildTypes.items() if m.hasIonicStrength],
        "Wild types, 0.15 M assumed": [p for m, p in wildTypes.items() if not m.hasIonicStrength],
    }
    mutantGroups = {
        label: [p for m, p in ratios.items() if m.getPriority() == priority]
        for priority, label in enumerate(
            ("Charge mutants, fast pairs and TEM1-BLIP", "Charge mutants, other pairs", "Other mutants"), 1
        )
    }
    print("| Rows | Count | RMS error | Mean error | RMS error of a constant |\n|---|---|---|---|---|")
    for label, points in (wildTypeGroups | mutantGroups).items():
        printErrors(label, points, label in mutantGroups)
    for series, group in itertools.groupby(ratios.items(), lambda item: item[0].series):
        printErrors(f"Charge mutants, {series}", [p for m, p in group if m.isChargeMutant()], True)
    if options.plot:
        chargeGroups = dict(list(mutantGroups.items())[:2])
        plotPanels(
            options.plot, {"log₁₀ rate (M⁻¹s⁻¹)": wildTypeGroups, "log₁₀ mutant / wild type": chargeGroups}
        )


if __name__ == "__main__":
    main()
