"""Reads the result files of HYDROPRO."""

import re

import numpy as np
from openmm import unit

from .._util.compression import PathLike
from .._util.text import readLines
from .._util.units import Array, Quantity

_NUMBER = r"[-+]?\d+\.\d*(?:e[-+]?\d+)?"


def readHydropro(path: PathLike) -> tuple[Array, float, Quantity | None]:
    """Return the tensor about the center of diffusion, in nm and ps, with its temperature and viscosity."""
    text = "\n".join(readLines(path)).lower()
    celsius = re.search(r"temperature\s*:\s*([-+]?\d+\.?\d*)(?![\d.,])", text)
    heading = re.search(r"generalized\s+\(6x6\)\s+diffusion\s+matrix", text)
    numbers = re.findall(_NUMBER, text[heading.end() :].partition("list")[0]) if heading else []
    if celsius is None or len(numbers) < 36:
        raise ValueError(
            f"{path}: the temperature or the 'Generalized (6x6) diffusion matrix' is missing. Pass a "
            "complete result file (-res.txt) of HYDROPRO."
        )
    perCentimeter = np.repeat([1e7, 1], 3)
    tensor = np.array(numbers[:36], float).reshape(6, 6) * np.outer(perCentimeter, perCentimeter) * 1e-12
    poise = re.search(rf"solvent\s+viscosity\s*:\s*({_NUMBER})", text)
    viscosity = None if poise is None else float(poise[1]) / 10 * unit.pascal * unit.second
    return (tensor + tensor.T) / 2, float(celsius[1]) + 273.15, viscosity
