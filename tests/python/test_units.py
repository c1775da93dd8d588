import numpy as np
import pytest
from openmm import unit
from scipy import constants

import openmmgridbody as gb
from openmmgridbody._util.units import ENERGY, FORCE, NM, stripUnit, toScalar
from samples import VALUES

KT = unit.BOLTZMANN_CONSTANT_kB * 300 * unit.kelvin
FARADAY = constants.e * constants.N_A / 1000


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        (1 * unit.volt, FARADAY),
        (unit.Quantity(1, unit.milli * unit.volt), FARADAY / 1000),
        (1 * unit.ev, FARADAY),
        (1e-21 * unit.joule, 1e-24 * constants.N_A),
        (KT, 0.3 * constants.R),
        (KT / unit.elementary_charge, 0.3 * constants.R),
        (KT * unit.AVOGADRO_CONSTANT_NA, 0.3 * constants.R),
        (1 * unit.volt / unit.angstrom, 10 * FARADAY),
        (1 * unit.piconewton, 1e-24 * constants.N_A),
        (1e-21 * unit.joule / unit.item, 1e-24 * constants.N_A),
        (1 * unit.molar, 1e-24 * constants.N_A),
        (1 * unit.kilocalorie_per_mole, 4.184),
        (1 * unit.coulomb, 1 / constants.e),
    ],
    ids=str,
)
def test_grid_units_are_molar(tmp_path, quantity, expected):
    plain = gb.Grid(VALUES, [0, 0, 0], 1)
    plain.write(tmp_path / "map.dx")
    for grid in (
        gb.Grid.read(tmp_path / "map.dx", quantity),
        gb.Grid(VALUES * quantity, [0, 0, 0], 1),
        gb.Grid.fromFunction(lambda x, y, z: VALUES * quantity, 0, [1, 2, 3], 1),
        plain.scale(quantity),
    ):
        np.testing.assert_allclose(grid.values, VALUES * expected)
    assert grid.clamp(highest=quantity).values.max() == pytest.approx(expected)
    grid.write(tmp_path / "map.dx", quantity)
    np.testing.assert_allclose(gb.Grid.read(tmp_path / "map.dx").values, VALUES)


@pytest.mark.parametrize(
    ("quantity", "target", "expected"),
    [
        (KT, ENERGY, 0.3 * constants.R),
        (KT / unit.angstrom**3, ENERGY / NM**3, 300 * constants.R),
        (2 * unit.piconewton, FORCE, 2e-24 * constants.N_A),
        (1e-20 * unit.gram, unit.dalton, 1e-20 * constants.N_A),
        (1 / NM**3, unit.molar, 1e24 / constants.N_A),
    ],
    ids=str,
)
def test_per_particle_scalars(quantity, target, expected):
    assert toScalar(quantity, target, "value") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [(unit.volt, ENERGY), (NM / unit.mole, NM), (ENERGY / unit.mole, ENERGY), (NM, unit.dimensionless)],
    ids=str,
)
def test_wrong_dimension_is_rejected(source, target):
    with pytest.raises(TypeError, match=r"value is in .*; expected a unit convertible to"):
        toScalar(unit.Quantity(1, source), target, "value")


def test_mixed_quantities_and_numbers():
    rows = [[0, 0, 0]] * 9
    for last in (np.array([10, 20, 30]) * unit.angstrom, [1, 20 * unit.angstrom, 3]):
        np.testing.assert_allclose(stripUnit([*rows, last], NM, "rows"), [*rows, [1, 2, 3]])
    np.testing.assert_allclose(stripUnit(np.array([1, 20 * unit.angstrom], object), NM, "row"), [1, 2])


def test_zero_unit_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="the unit is 0"):
        gb.Grid(VALUES, [0, 0, 0], 1).write(tmp_path / "map.dx", 0 * KT)
