"""The commands for ARBD projects: run, forces and bench."""

import argparse
import sys
from pathlib import Path

import numpy as np
from openmm import unit
from tqdm import tqdm

from .._arbd import ArbdProject
from .._arbd.run import Run
from .._core.body_state import getBodyState
from .._modeling.simulation import Simulation
from .benchmark import measureArbdStepTime, measureStepTime


def _parsePlatformOptions(options: argparse.Namespace) -> tuple[str | None, dict[str, str]]:
    requested = {"Precision": options.precision, "DeviceIndex": options.gpu}
    properties = {name: value for name, value in requested.items() if value is not None}
    platform = options.platform
    if properties and platform not in (None, "CUDA", "OpenCL"):
        raise ValueError(f"--precision and --gpu require CUDA or OpenCL, but --platform is {platform}.")
    return platform, properties


def _runProject(options: argparse.Namespace) -> None:
    for flag, name in (
        (options.imd, "-i, interactive MD,"),
        (options.debug, "-d, the prompt for a force mode,"),
    ):
        if flag:
            raise ValueError(f"{name} is not supported.")
    project = ArbdProject(options.config, dict(options.remap))
    steps = project.steps if options.steps is None else options.steps
    run = Run(project, options.out, steps, options.replicas)
    platform, properties = _parsePlatformOptions(options)
    simulationCount = len(project.model.divideReplicas(options.replicas))
    with (
        run.prepare(options.resume, options.overwrite) as (storedPlatform, storedProperties),
        tqdm(total=run.steps * simulationCount, unit="step", disable=options.quiet) as progressBar,
    ):

        def showProgress(simulation: Simulation, steps: int) -> None:
            nonlocal platform
            platform = simulation.context.getPlatform().getName()
            progressBar.desc = platform
            progressBar.update(steps)

        run.execute(platform or storedPlatform, storedProperties | properties, showProgress)
    print(f"Ran to step {run.steps} on {platform} and wrote {options.out}.*")


def _printForces(options: argparse.Namespace) -> None:
    project = ArbdProject(options.config, dict(options.remap))
    simulation = project.createSimulation(*_parsePlatformOptions(options))
    forceUnit = unit.kilocalorie_per_mole / unit.angstrom
    if project.bodyNames and not options.particles:
        state = getBodyState(simulation.context)
        rows = np.c_[
            state.forces.value_in_unit(forceUnit), state.torques.value_in_unit(unit.kilocalorie_per_mole)
        ]
    else:
        forces = simulation.context.getState(getForces=True).getForces(asNumpy=True)
        rows = forces.value_in_unit(forceUnit)[: len(project.particles)]
    np.savetxt(sys.stdout, rows, "%.9g")


def _benchmarkProjects(options: argparse.Namespace) -> None:
    if options.arbd and options.replicas > 1:
        raise ValueError(f"--arbd times one replica, and --replicas is {options.replicas}; expected 1.")
    width = max(len("Project"), *(len(config.stem) for config in options.configs))
    header = f"{'Project':{width}}   Bodies  Particles  Platform      us/step      ns/day"
    print(header + ("  ARBD us/step   Ratio" if options.arbd else ""))
    for config in options.configs:
        project = ArbdProject(config, dict(options.remap))
        simulation = project.createSimulation(*_parsePlatformOptions(options), replicas=options.replicas)
        seconds = measureStepTime(simulation, options.seconds)
        row = (
            f"{config.stem:{width}}  {len(project.bodyNames):7}  {len(project.particles):9}  "
            f"{simulation.context.getPlatform().getName():9}  {seconds * 1e6:10.1f}  "
            f"{project.stepSize.value_in_unit(unit.nanosecond) * 86400 / seconds:10.4g}"
        )
        del simulation
        if options.arbd:
            arbdSeconds = measureArbdStepTime(options.arbd, config, options.seconds)
            row += f"  {arbdSeconds * 1e6:12.0f}  {arbdSeconds / seconds:6.1f}"
        print(row, flush=True)


def _parseNonNegativeInteger(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a non-negative integer, got {text!r}")
    return int(text)


def _parsePositiveInteger(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)


def _parseRemapPair(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not old or not new:
        raise argparse.ArgumentTypeError(f"expected OLD=NEW, got {text!r}")
    return old, new


def addRemapOption(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--remap",
        type=_parseRemapPair,
        action="append",
        default=[],
        metavar="OLD=NEW",
        help="replace the prefix OLD of the project's paths with the directory NEW",
    )


def addCommands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--platform", help="Reference, CPU, OpenCL or CUDA (default: the fastest)")
    common.add_argument("--precision", choices=["single", "mixed", "double"], help="for CUDA and OpenCL")
    common.add_argument("-g", "--gpu", metavar="LIST", help="comma-separated GPU indices")
    addRemapOption(common)

    run = commands.add_parser("run", parents=[common], help="run an ARBD project")
    run.add_argument("config", type=Path, help="the .bd file")
    run.add_argument("out", help="the prefix of the output files")
    run.add_argument("--steps", type=_parseNonNegativeInteger, help="override the project's number of steps")
    run.add_argument(
        "-r", "--replicas", type=_parsePositiveInteger, default=1, metavar="N", help="run independent copies"
    )
    existingOutput = run.add_mutually_exclusive_group()
    existingOutput.add_argument(
        "--continue", dest="resume", action="store_true", help="resume from the checkpoint, if any"
    )
    existingOutput.add_argument("--overwrite", action="store_true", help="replace earlier output")
    # These are ARBD's other flags. --safe and --unsafe affect only its GPU selection, and are ignored.
    run.add_argument("-i", "--imd", nargs="?", const="71992", help=argparse.SUPPRESS)
    run.add_argument("-d", "--debug", action="store_true", help=argparse.SUPPRESS)
    run.add_argument("--safe", "--unsafe", action="store_true", help=argparse.SUPPRESS)
    run.add_argument("--quiet", action="store_true", help="show no progress bar")
    run.set_defaults(command=_runProject)

    summary = "print each body's starting force (kcal/mol/A) and torque (kcal/mol)"
    forces = commands.add_parser("forces", parents=[common], help=summary, description=summary)
    forces.add_argument("config", type=Path, help="the .bd file")
    forces.add_argument("--particles", action="store_true", help="print the particles' forces instead")
    forces.set_defaults(command=_printForces)

    bench = commands.add_parser("bench", parents=[common], help="time a complete step of each project")
    bench.add_argument("configs", type=Path, nargs="+", metavar="config", help="a .bd file")
    bench.add_argument(
        "-r",
        "--replicas",
        type=_parsePositiveInteger,
        default=1,
        metavar="N",
        help="the number of replicas in one Context",
    )
    bench.add_argument(
        "--seconds", type=float, default=3.0, help="the duration of each measurement (default: 3)"
    )
    bench.add_argument(
        "--arbd", type=Path, metavar="PATH", help="also time this ARBD program on the same files"
    )
    bench.set_defaults(command=_benchmarkProjects)
