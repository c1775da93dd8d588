"""The periodic box of a project."""

from typing import NamedTuple

import numpy as np

from .._util.cells import wrapPoints
from .._util.units import NM, Array
from .config import Config
from .paths import InputFiles


class Box(NamedTuple):
    """The corner and edge vectors of the box, in nm."""

    corner: Array
    edges: Array
    """The edge vectors as rows, without reduction."""

    @property
    def center(self) -> Array:
        return self.corner + self.edges.sum(axis=0) / 2

    @property
    def reducedEdges(self) -> Array:
        """The edges of the same lattice in OpenMM's reduced form."""
        edges = self.edges.copy()
        for row, other in ((2, 1), (2, 0), (1, 0)):
            edges[row] -= edges[other] * np.round(edges[row, other] / edges[other, other])
        return edges

    def wrapPositions(self, points: Array) -> Array:
        return wrapPoints(points, self.edges, self.corner)


def readBox(config: Config, files: InputFiles) -> Box:
    settings = config.settings
    corner = np.array(settings.get("origin", [0.0] * 3)) / 10
    bases = [entry for axis in "123" if (entry := settings.getLastEntry(f"basis{axis}")) is not None]
    if (source := settings.getLastEntry("systemSize")) is not None:
        edges = np.diag(source.arguments) / 10
    elif len(bases) == 3:
        source, edges = bases[0], np.array([entry.arguments for entry in bases]) / 10
    elif bases:
        raise bases[0].createError("a box needs basis1, basis2 and basis3.")
    elif config.particles and (source := config.particles[0].getFirstEntry("gridFile")) is not None:
        grid = files.readGrid(source, source.arguments[0], isPotential=True)
        corner, edges = (
            grid.origin.value_in_unit(NM),
            np.diag(grid.values.shape) @ grid.steps.value_in_unit(NM),
        )
        if (origin := settings.getLastEntry("origin")) is not None:
            origin.warn("as in ARBD, the line has no effect when the box comes from a grid.")
    else:
        raise ValueError(
            f"{config.path}: the project needs the keyword systemSize, or three bases, or a gridFile for its "
            "first particle type."
        )
    if np.triu(edges, 1).any() or not edges.diagonal().min() > 0:
        raise source.createError(
            f"the box has the edges {(10 * edges).tolist()} A; OpenMM needs the first along x, the second in "
            "the xy plane, and a positive diagonal. Rotate the system."
        )
    return Box(corner, edges)
