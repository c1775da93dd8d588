"""A plot of a body type's grids."""

import numpy as np

from .._core.body_type import BodyType
from .._data.resampling import interpolateLinear
from .._modeling.shapes import Shape
from .._util.compression import PathLike
from .._util.units import NM
from .curves import saveFigure

_PLANES = ((0, 1), (0, 2), (1, 2))
_PIXEL_COUNT = 200


def plotSlices(path: PathLike, bodyType: BodyType) -> None:
    """Plot three slices through the center of each of a type's grids, in OpenMM's units.

    The potential under "charge" includes the far field. Dots mark the sites near each slice.
    """
    from matplotlib.colors import SymLogNorm
    from matplotlib.figure import Figure

    grids = {f"{key} density": grid for key, grid in bodyType.densities.items()}
    grids |= {f"{key} potential": grid for key, grid in bodyType.computeTotalPotentials().items()}
    sites = {
        f"{key} potential": siteSet.positions.value_in_unit(NM)
        for key, siteSet in (bodyType.sites | bodyType.effectiveSites).items()
    }
    if not grids:
        raise ValueError(f"plotSlices: the type {bodyType.name!r} has no grids.")
    figure = Figure((2.7 * len(grids) + 0.4, 9), layout="constrained")
    figure.suptitle(bodyType.name, parse_math=False)
    halfWidth = 1.6 * Shape(bodyType).radius
    samplePositions = np.linspace(-halfWidth, halfWidth, _PIXEL_COUNT)
    for (title, grid), column in zip(
        grids.items(), figure.subplots(3, len(grids), squeeze=False).T, strict=True
    ):
        maxMagnitude = np.abs(grid.values).max() or 1
        # Potentials span decades, and their weak outer parts matter most.
        isLogarithmic = title.endswith("potential") and not title.startswith("distance")
        norm = SymLogNorm(
            maxMagnitude / 300 if isLogarithmic else maxMagnitude, vmin=-maxMagnitude, vmax=maxMagnitude
        )
        for plane, axes in zip(_PLANES, column, strict=True):
            points = np.zeros((_PIXEL_COUNT, _PIXEL_COUNT, 3))
            points[..., plane[0]], points[..., plane[1]] = np.meshgrid(samplePositions, samplePositions)
            coordinates = (points - grid.origin.value_in_unit(NM)) @ np.linalg.inv(
                grid.steps.value_in_unit(NM)
            )
            isOutside = ((coordinates < -0.5) | (coordinates > np.array(grid.values.shape) - 0.5)).any(
                axis=-1
            )
            values = np.ma.array(interpolateLinear(grid.values, coordinates), mask=isOutside)
            image = axes.imshow(values, "RdBu_r", norm, origin="lower", extent=(-halfWidth, halfWidth) * 2)
            if title in sites:
                isNear = np.abs(sites[title][:, 3 - sum(plane)]) < halfWidth / 10
                axes.plot(*sites[title][isNear][:, plane].T, "k.", markersize=2, scalex=False, scaley=False)
            axes.set(xlabel=f"{'xyz'[plane[0]]} (nm)", ylabel=f"{'xyz'[plane[1]]} (nm)", facecolor="0.85")
        column[0].set_title(title, parse_math=False)
        ticks = [-maxMagnitude, 0, maxMagnitude]
        figure.colorbar(
            image, ax=column, location="bottom", ticks=ticks, format="%.2g", pad=0.01
        ).minorticks_off()
    saveFigure(path, figure)
