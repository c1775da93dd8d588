"""The data that every reader of atoms returns."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.atoms import Atoms, StringArray
from ..._util.units import Array, Indices, Mask

WATERS = (
    *("HOH", "DOD", "WAT", "H2O", "SOL", "TIP", "TIP3", "TIP4", "TIP5", "TP3", "TP3M", "TP4", "TP5"),
    *("T3P", "T4P", "T4E", "T5P", "SPC", "SPCE", "OPC3", "HO4", "HO5", "SWM4", "SOLV"),
)
ADDITIVES = (
    *("NA", "K", "CL", "BR", "IOD", "SOD", "POT", "CLA", "NA+", "K+", "CL-", "NH4"),
    *("NO3", "SO4", "PO4", "SCN", "ACT", "ACY", "FMT", "CIT", "TRS", "EPE", "MES", "IMD", "BME", "DMS"),
    *("GOL", "EDO", "PEG", "PGE", "PG4", "1PE", "MPD", "MRD", "IPA", "EOH", "UNX"),
)
"""Salts, buffers and precipitants, which belong to the crystal or the solvent and not to the molecule."""
SOLVENT = (*WATERS, *ADDITIVES)

MAX_ATOMS = 20_000_000
# These radii, in nm, include bonded hydrogens, so that a shape does not depend on whether a file has them.
_RADII = {"H": 0.1, "D": 0.1, "C": 0.19, "N": 0.17, "O": 0.15, "S": 0.19, "P": 0.19}
_DEFAULT_RADIUS = 0.18
MAX_ATOM_RADIUS = 0.25
"""A radius above this value, in nm, is that of a coarse-grained bead."""


@dataclass
class Molecule:
    atoms: Atoms
    """The atoms, in the coordinate frame of the source."""
    notes: list[str] = field(default_factory=list)
    """Messages about excluded atoms and assumptions."""
    givenRadii: Array | None = None
    """The radii in nm from a PQR file, or of a model with one bead per residue."""
    meanCharges: Array | None = None
    """The mean charge of each atom at the pH, in e. None means that atoms.charges applies."""
    formalCharges: Array | None = None
    """The mean formal charges, in e, or None if the source has only partial charges."""

    @property
    def radii(self) -> Array:
        """The radii in nm that define the shape. A given radius is used only above MAX_ATOM_RADIUS."""
        radii = np.full(len(self.atoms), _DEFAULT_RADIUS)
        for element, radius in _RADII.items():
            radii[self.atoms.elements == element] = radius
        if self.givenRadii is None:
            return radii
        return np.where(self.givenRadii > MAX_ATOM_RADIUS, self.givenRadii, radii)

    @property
    def definesShape(self) -> Mask:
        """The mask of the heavy atoms, or of all atoms if there are only hydrogens."""
        radii = self.radii
        return (radii > _RADII["H"]) | (radii.max() <= _RADII["H"])


@dataclass(kw_only=True)
class Structure(Molecule):
    """A Molecule with the data that perception needs. Each array except `cell` has one row per atom."""

    source: str
    """The prefix of error messages."""
    segmentIndices: Indices
    """An index that increases at each TER record and each change of chain ID or segment ID."""
    cell: Array | None = None
    """The periodic box vectors as rows, in nm."""
    isSimulationCell: bool = False
    """This is False if `cell` may be the unit cell of a crystal."""
    fileChainIds: StringArray = field(init=False)
    """The chain IDs without the copy numbers of an assembly."""
    residueIndices: Indices = field(init=False)
    """The residue index, consecutive from 0. The atoms of a residue are contiguous."""
    templateNames: StringArray = field(init=False)
    """The template of the atom's residue, or ""."""
    standardNames: StringArray = field(init=False)
    """The atom's name in that template, or "" for hydrogens and atoms that the template lacks."""

    def __post_init__(self) -> None:
        labels = self.atoms.residueIds, self.atoms.residueNames, self.segmentIndices
        self.fileChainIds = self.atoms.chainIds
        self.residueIndices = indexRuns(*labels)
        self.templateNames = np.zeros(len(self.atoms), "U3")
        self.standardNames = np.zeros(len(self.atoms), "U3")

    @property
    def isHydrogen(self) -> Mask:
        return (self.atoms.elements == "H") | (self.atoms.elements == "D")

    @property
    def residueStarts(self) -> Indices:
        """The index of each residue's first atom."""
        return np.flatnonzero(np.diff(self.residueIndices, prepend=-1))

    def selectAtoms(self, selection: Mask | Indices) -> None:
        """Keep or reorder atoms. This precedes the assignment of meanCharges and formalCharges."""
        self.atoms = Atoms(*(getattr(self.atoms, column.name)[selection] for column in fields(Atoms)))
        self.givenRadii = None if self.givenRadii is None else self.givenRadii[selection]
        self.segmentIndices = self.segmentIndices[selection]
        self.fileChainIds = self.fileChainIds[selection]
        self.residueIndices = indexRuns(self.residueIndices[selection])
        self.templateNames = self.templateNames[selection]
        self.standardNames = self.standardNames[selection]

    def removeResidues(self, residueNames: Collection[str]) -> Mask:
        """Remove residues by name, and return the mask of the atoms that remain."""
        excluded = {name.upper() for name in residueNames}
        starts = self.residueStarts
        names = self.atoms.residueNames[starts].tolist()
        isRemoved = np.array([name.upper() in excluded for name in names], bool)
        # CLA is chloride in CHARMM and chlorophyll a in the wwPDB. A list that has CL means chloride.
        isChlorophyll = np.isin(self.residueIndices, self.residueIndices[self.atoms.names == "C1A"])
        isRemoved = isRemoved[self.residueIndices] & ~(isChlorophyll & ("CL" in excluded))
        if isRemoved.any():
            self.notes.append(f"Left out {self.formatResidueCounts(isRemoved)}.")
            self.selectAtoms(~isRemoved)
        return ~isRemoved

    def groupResidues(self, *columns: NDArray[Any]) -> Iterator[tuple[str, Indices]]:
        """Group residues with equal names and equal values in `columns`, so that each kind is processed once.

        Yield the residue name and the atom indices, with one row per residue.
        """
        starts = self.residueStarts
        bounds = [*starts.tolist(), len(self.atoms)]
        buffers = [(column.tobytes(), column.itemsize) for column in columns]
        groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for name, start, stop in zip(
            self.atoms.residueNames[starts].tolist(), bounds, bounds[1:], strict=False
        ):
            key = name, stop - start, *[data[start * size : stop * size] for data, size in buffers]
            groups[key].append(start)
        for (name, atomCount, *_), groupStarts in groups.items():
            yield name, np.array(groupStarts)[:, None] + np.arange(atomCount)

    def formatResidueCounts(self, selection: Mask | Indices) -> str:
        """Count the residues of the selected atoms by name, as in "78 HOH, 2 SO4"."""
        starts = self.residueStarts[np.unique(self.residueIndices[selection])]
        counts = Counter(self.atoms.residueNames[starts].tolist())
        return ", ".join(f"{count} {name}" for name, count in counts.most_common())

    def formatResidue(self, atomIndex: int | np.integer[Any]) -> str:
        """Name the residue of an atom, as in "LYS A:48"."""
        atoms = self.atoms
        chain = f"{atoms.chainIds[atomIndex]}:".lstrip(":")
        return f"{atoms.residueNames[atomIndex]} {chain}{atoms.residueIds[atomIndex]}"


def indexRuns(*columns: NDArray[Any]) -> Indices:
    """Number the runs of consecutive rows that are equal in all `columns`, from 0."""
    isStart = np.zeros(len(columns[0]), bool)
    for column in columns:
        isStart[1:] |= column[1:] != column[:-1]
    return np.cumsum(isStart)
