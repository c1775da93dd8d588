"""Formats PDB records. OpenMM's and gemmi's writers cannot give each of many bodies its own segment."""

import string
from collections.abc import Sequence

import numpy as np

from .._util.cells import computeCellParameters
from .._util.units import Array


def formatCell(box: Array) -> str:
    """Format the CRYST1 record of box vectors in nm."""
    lengths, cosines = computeCellParameters(box)
    angles = np.degrees(np.arccos(cosines))
    return "CRYST1{:9.3f}{:9.3f}{:9.3f}{:7.2f}{:7.2f}{:7.2f} P 1           1\n".format(*10 * lengths, *angles)


def formatAtomLabel(name: str, element: str, residue: str, chain: str, residueId: str) -> str:
    """Format the columns between an atom's serial number and its coordinates."""
    number = residueId.rstrip(string.ascii_letters)
    alignedName = f" {name}" if len(name) < 4 and len(element) < 2 else name
    return f"{alignedName:4.4} {residue:>3.3} {chain:1.1}{number[-4:]:>4}{residueId[len(number) :]:1.1}   "


def formatAtom(serial: int, label: str, position: Sequence[float], segment: str, element: str = "") -> str:
    """Format an ATOM record. `position` is in angstroms; large values lose decimals to fit the columns."""
    coordinates = "".join(f"{value:8.3f}"[:8] for value in position)
    return (
        f"ATOM  {serial % 100000:5} {label}{coordinates}  1.00  0.00      {segment:4}{element.upper():>2}\n"
    )
