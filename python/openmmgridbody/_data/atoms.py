"""The atoms that a body type was built from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._util.units import Array

StringArray = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Atoms:
    """The atoms of a body type, one row each, for plots and trajectories. They do not affect the energy."""

    positions: Array
    """The N x 3 body-frame positions, in nm."""
    masses: Array
    """The masses, in daltons."""
    charges: Array
    """The charges, in elementary charges."""
    names: StringArray
    elements: StringArray
    """The element symbols, such as "C" and "Zn", or "" for a particle without an element."""
    residueNames: StringArray
    residueIds: StringArray
    """The residue numbers, each with its insertion code."""
    chainIds: StringArray

    def __len__(self) -> int:
        return len(self.positions)
