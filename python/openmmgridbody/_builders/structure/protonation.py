"""The protons that a structure file leaves undetermined."""

from typing import NamedTuple

from ..._util.units import Array, Indices

REFERENCE_PH = 7.0


class ProtonSites(NamedTuple):
    """Equivalent sites that each bind one proton."""

    atoms: Indices
    """The atoms that the proton affects, with one row per site."""
    changes: Array
    """The changes on protonation, with rows for mass, charge and formal charge, and a column per atom."""
    isProtonated: bool
    """The state that the atoms were assigned."""
    pKa: float
    """The model value, which applies in water."""
    kind: str = ""
    """The standard residue name, "N+" or "C-" for a terminus, or "" for a ligand or a phosphate."""
