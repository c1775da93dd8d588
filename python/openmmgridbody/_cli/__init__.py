"""The gridbody command. The submodules add its subcommands."""

import argparse
import sys
import warnings
from collections.abc import Sequence

import openmm

from .. import __version__
from .._arbd.run import RunInterrupted
from .._bindings.platforms import getPlatformStatus, selectPlatform
from . import analyze, arbd, build, rate, virial


def _printInfo(options: argparse.Namespace) -> None:
    print(f"OpenMM-GridBody {__version__}, OpenMM {openmm.__version__}")
    for name, problem in getPlatformStatus().items():
        print(f"{name:10} {'available' if problem is None else f'not available: {problem}'}")
    print(f"Default platform: {selectPlatform().platform.getName()}")


def _buildParser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gridbody", description="Rigid bodies that interact through grids.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (build, virial, rate, arbd, analyze):
        module.addCommands(commands)
    commands.add_parser("info", help="show the default platform, and why any cannot be used").set_defaults(
        command=_printInfo
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _buildParser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"gridbody: warning: {message}", file=sys.stderr)
            options.command(options)
    except RunInterrupted as interruption:
        print(f"gridbody: {interruption}", file=sys.stderr)
        return 128 + interruption.signalNumber
    except BrokenPipeError:
        return 141
    except (ValueError, OSError, ImportError, MemoryError, openmm.OpenMMException) as error:
        print(f"gridbody: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("gridbody: interrupted", file=sys.stderr)
        return 130
    return 0
