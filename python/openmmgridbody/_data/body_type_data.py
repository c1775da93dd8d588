"""The content of a body type as plain data, which builders and files exchange with BodyType."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .._util.units import Array, Quantity
from .atoms import Atoms
from .solvent import Solvent


class GridData(NamedTuple):
    """The content of a Grid, in OpenMM's units."""

    values: Array
    origin: Array
    steps: Array
    hasUnit: bool = True


class SiteSet(NamedTuple):
    """Weighted points in a body frame: the arguments of BodyType.addSites() after the key."""

    positions: Quantity
    """The N x 3 body-frame positions, in nm."""
    weights: Array
    """The amount at each position, in OpenMM's units."""


class FarField(NamedTuple):
    """The analytic part of a body's potential under the key "charge", which is added to its grid.

    A source contributes charge * coulombConstant * exp(-screening r) / r. The term is smoothed within 0.3 nm
    of the source, and goes to zero over the last fifth of the cutoff.
    """

    sources: SiteSet
    """The body-frame positions of the sources, and their charges in elementary charges."""
    coulombConstant: float
    """1 / (4 pi epsilon) of the solvent, in kJ/mol nm/e^2."""
    screening: float
    """The inverse Debye length, in 1/nm."""
    cutoff: float
    """The distance from a source at which its potential ends, in nm. It may be infinite."""


@dataclass(kw_only=True)
class EnergyTerms:
    """The parts of a BodyType that determine its energy."""

    densities: dict[str, GridData]
    potentials: dict[str, GridData]
    sites: dict[str, SiteSet] = field(default_factory=dict)
    effectiveSites: dict[str, SiteSet] = field(default_factory=dict)
    farField: FarField | None = None


@dataclass(kw_only=True)
class BodyTypeData(EnergyTerms):
    """The content of a BodyType, in OpenMM's units. Each field is the attribute of the same name."""

    mass: float
    inertia: Array
    diffusion: Array
    temperature: float
    solvent: Solvent | None
    center: Array
    atoms: Atoms | None = None
    name: str = "body"
    notes: tuple[str, ...] = ()
