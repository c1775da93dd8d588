"""gridbody analyze: tables and plots from a trajectory of poses."""

import argparse
from pathlib import Path

import numpy as np
from openmm import unit

from .._analysis.curves import plotCurves, writeCurves, writeTable
from .._analysis.diffusion import computeDiffusion, computeRotation
from .._analysis.rdf import computeRadialDistribution
from .._arbd import ArbdProject, readBodyTrajectory
from .._io.poses import BodyTrajectory
from .._util.atomic_write import requireAbsent
from .._util.compression import getSuffix
from .._util.units import DIFFUSION, PS
from .arbd import addRemapOption

_KINDS = ("msd", "rotation", "rdf")
_HEADER = ("type", "bodies", "translation (cm^2/s)", "standard error", "rotation (1/s)", "standard error")
_SUMMARY = "{} ({} bodies): translation {:.3g} +- {:.1g} cm^2/s, rotation {:.3g} +- {:.1g} /s"


def _analyzeTrajectory(options: argparse.Namespace) -> None:
    prefix = options.out or Path(str(options.trajectory).removesuffix(".gz")).with_suffix("")
    summary = f"{prefix}.diffusion.csv"
    outputPaths = [summary, *(f"{prefix}.{kind}.{suffix}" for kind in _KINDS for suffix in ("csv", "png"))]
    for name in () if options.overwrite else outputPaths:
        requireAbsent(name, "pass --overwrite")
    if (getSuffix(options.trajectory) == ".rb-traj") != (options.project is not None):
        raise ValueError(
            f"{options.trajectory}: --project is required for an .rb-traj file, and invalid for any other."
        )
    if options.project is None:
        trajectory = BodyTrajectory.read(options.trajectory)
    else:
        trajectory = readBodyTrajectory(options.trajectory, ArbdProject(options.project, dict(options.remap)))
    trajectory = trajectory[
        int(np.searchsorted(trajectory.times.value_in_unit(unit.nanosecond), options.skip)) :
    ]
    maxLag = None if options.longest_lag is None else options.longest_lag * unit.nanosecond
    types, counts = (column.tolist() for column in np.unique(trajectory.types, return_counts=True))
    try:
        translations = [computeDiffusion(trajectory, type, maxLag) for type in types]
        rotations = [computeRotation(trajectory, type, maxLag) for type in types]
        rdfTypes = [
            type
            for type, count in zip(types, counts, strict=True)
            if count > 1 and trajectory.boxes is not None
        ]
        rdfCurves = [computeRadialDistribution(trajectory, type) for type in rdfTypes]
    except ValueError as error:
        raise ValueError(f"{options.trajectory}: {error}") from None

    rows = [
        (
            *(translation.curve.name, count),
            *(
                1e-2 * value.value_in_unit(DIFFUSION)
                for value in (translation.coefficient, translation.error)
            ),
            *(1e12 * value.value_in_unit(PS**-1) for value in (rotation.coefficient, rotation.error)),
        )
        for count, translation, rotation in zip(counts, translations, rotations, strict=True)
    ]
    writeTable(summary, [_HEADER, *rows])
    writtenPrefixes = []
    for kind, curves in zip(
        _KINDS,
        (
            [translation.curve for translation in translations],
            [rotation.curve for rotation in rotations],
            rdfCurves,
        ),
        strict=True,
    ):
        if curves:
            writeCurves(f"{prefix}.{kind}.csv", curves)
            plotCurves(f"{prefix}.{kind}.png", curves)
            writtenPrefixes.append(f"{prefix}.{kind}")
    for row in rows:
        print(_SUMMARY.format(*row))
    print(f"Wrote {summary}, and a .csv and a .png for each of {', '.join(writtenPrefixes)}.")


def addCommands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "measure diffusion, rotation and g(r) for each type of body"
    parser = commands.add_parser("analyze", help=summary, description=summary)
    parser.add_argument("trajectory", type=Path, help="a BodyReporter's file, or an .rb-traj file")
    parser.add_argument("out", nargs="?", help="the prefix of the output files (default: the trajectory's)")
    parser.add_argument(
        "--skip", type=float, default=0.0, metavar="NS", help="skip the frames before this time"
    )
    parser.add_argument("--longest-lag", type=float, metavar="NS", help="default: a quarter of the run")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
    parser.add_argument("--project", type=Path, help="the .bd file that an .rb-traj file came from")
    addRemapOption(parser)
    parser.set_defaults(command=_analyzeTrajectory)
