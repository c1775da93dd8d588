"""The Topology of a Model."""

from typing import Any, NamedTuple

from openmm import Vec3, app, unit

from .._util.units import NM, Array

FRAME_NAMES = ("F1", "F2", "F3", "F4")


class Residues(NamedTuple):
    """A sequence of `number` residues with the same name and atoms."""

    name: str
    atomNames: tuple[str, ...]
    number: int


class LazyTopology(app.Topology):
    """A Topology that creates its atoms on first access, because a million atoms take seconds to create."""

    _LAZY_ATTRIBUTES = ("_chains", "_numResidues", "_numAtoms")

    def __init__(self, runs: list[Residues], box: Array | None) -> None:
        super().__init__()
        if box is not None:
            self.setPeriodicBoxVectors(unit.Quantity([Vec3(*row) for row in box.tolist()], NM))
        self._runs = runs
        self._empty = {name: self.__dict__.pop(name) for name in self._LAZY_ATTRIBUTES}

    def getNumAtoms(self) -> int:
        if "_numAtoms" in self.__dict__:
            return super().getNumAtoms()
        return sum(len(run.atomNames) * run.number for run in self._runs)

    def __getattr__(self, name: str) -> Any:
        if name not in self._LAZY_ATTRIBUTES:
            raise AttributeError(name)
        self.__dict__.update(self._empty)
        for run in self._runs:
            chain = self.addChain()
            for _ in range(run.number):
                residue = self.addResidue(run.name, chain)
                for atomName in run.atomNames:
                    self.addAtom(atomName, None, residue)
        return getattr(self, name)
