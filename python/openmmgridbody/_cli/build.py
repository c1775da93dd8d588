"""gridbody build: a body type from a structure or a mesh."""

import argparse
from pathlib import Path

import numpy as np
from openmm import unit

from .._analysis.slices import plotSlices
from .._util.atomic_write import requireAbsent
from .sources import addSourceOptions, createType, getSourceStem, validateSourceOptions


def _buildType(options: argparse.Namespace) -> None:
    source = options.source
    outputPath = options.out or Path(f"{getSourceStem(source)}.npz")
    plotPath = outputPath.with_suffix(".png")
    for path in () if options.overwrite else (outputPath, plotPath):
        requireAbsent(path, "pass --overwrite")
    validateSourceOptions([source], options)
    bodyType = createType(source, options)
    bodyType.save(outputPath)
    plotSlices(plotPath, bodyType)

    charges = bodyType.densities.get("charge")
    translation, rotation = np.diag(bodyType.diffusion).reshape(2, 3).mean(axis=1)
    print(*bodyType.notes, f"Mass         {bodyType.mass.value_in_unit(unit.dalton):.6g} Da", sep="\n")
    print(f"Net charge   {0 if charges is None else round(charges.values.sum(), 3) + 0.0:g} e")
    print(f"Translation  {translation * 1e-2:.3g} cm^2/s\nRotation     {rotation * 1e12:.3g} /s")
    print(f"Wrote {outputPath} and {plotPath}.")


def addCommands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "build a body type, and a plot of slices through its grids"
    parser = commands.add_parser("build", help=summary, description=summary)
    parser.add_argument("source", type=Path, help="a PDB, mmCIF, PQR, STL, OBJ or Gmsh file")
    parser.add_argument(
        "out", type=Path, nargs="?", help="the type's file (default: the source's name, with .npz)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
    addSourceOptions(parser)
    parser.add_argument(
        "--distance-range", type=float, help="the range of the distance grid, in nm (default: 1)"
    )
    parser.add_argument(
        "--hydropro", type=Path, metavar="FILE", help="take the diffusion tensor from this result"
    )
    parser.set_defaults(command=_buildType)
