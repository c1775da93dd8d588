"""Pair energies and second virial coefficients, against closed forms and quadrature."""

import copy
import csv
import json
import os
import signal
from pathlib import Path

import numpy as np
import openmm
import pytest
from openmm import unit
from scipy import integrate, stats
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from openmmgridbody._cli import main

TEMPERATURE = 300
KT = (unit.MOLAR_GAS_CONSTANT_R * TEMPERATURE * unit.kelvin).value_in_unit(unit.kilojoule_per_mole)
VOLUME = unit.nanometer**3
B22_UNIT = unit.mole * unit.milliliter / unit.gram**2
ORIGIN = [[0, 0, 0]]
# Smooth potentials without narrow wells need no long search.
SHORT_SEARCH = {"searchSampleCount": 1}


def createType(mass=1e4, **keywords):
    return gb.BodyType(mass, 1e3, (1e-4, 1e-4), keywords.pop("temperature", TEMPERATURE), **keywords)


def tabulateRadial(computeEnergy, cutoff, spacing, center=(0, 0, 0)):
    """Tabulate an energy in kT that depends on the distance from `center`."""
    grid = gb.Grid.fromFunction(
        lambda x, y, z: KT * computeEnergy(np.sqrt(x**2 + y**2 + z**2)), -cutoff, cutoff, spacing
    )
    return gb.Grid(grid.values, np.subtract(center, cutoff), spacing)


def createSphere(computeEnergy, cutoff, spacing, **keywords):
    """Create a type whose like pair has the given energy in kT."""
    sphere = createType(**keywords)
    sphere.addSites("pair", ORIGIN, 1)
    sphere.addPotential("pair", tabulateRadial(computeEnergy, cutoff, spacing))
    return sphere


def integrateB2(computeEnergy, cutoff):
    distances = np.linspace(0, cutoff, 20001)
    return -2 * np.pi * integrate.simpson(np.expm1(-computeEnergy(distances)) * distances**2, x=distances)


def computeDeviation(result, expectedB2):
    """Return the deviation of a result in standard errors."""
    return (result.b2.value_in_unit(VOLUME) - expectedB2) / result.b2Error.value_in_unit(VOLUME)


def createWellPair(depth, width=0.05, exponent=2):
    """Create a pair with one off-center well for an off-center site. Return it with its B2."""

    def computeEnergy(distance):
        return -depth * np.exp(-0.5 * (distance / width) ** exponent)

    cutoff = width * 25 ** (1 / exponent)
    first, second = createType(), createType()
    first.addPotential("well", tabulateRadial(computeEnergy, cutoff, cutoff / 32, (0.9, -1.1, 0.6)))
    second.addSites("well", [[0.2, 0.5, -1.2]], 1)
    return first, second, integrateB2(computeEnergy, cutoff)


@pytest.fixture(scope="module")
def softSphere():
    return createSphere(lambda r: 20 * np.exp(-2 * r**2), 3, 0.2)


def test_pair_energies(platform):
    first, second = createType(), createType()
    slope, site = np.array([1, -2, 3]), np.array([0.3, 0.1, -0.2])
    first.addPotential("slope", gb.Grid.fromFunction(lambda x, y, z: x - 2 * y + 3 * z, -3, 3, 0.5))
    second.addSites("slope", [site], 2)
    first.addPotential("core", gb.Grid(np.full((5, 5, 5), 1e12), [9, -1, -1], 0.5))
    second.addSites("core", ORIGIN, 1)
    random = np.random.default_rng(1)
    # These poses fill more than one batch, and the last is an overlap.
    positions = np.vstack([random.uniform(-2, 2, (17000, 3)), [10, 0, 0]])
    rotations = Rotation.random(len(positions), random).as_matrix()
    energies = gb.computePairEnergies(first, second, 10 * positions * unit.angstrom, rotations, platform)
    energies = energies.value_in_unit(unit.kilojoule_per_mole)
    assert np.allclose(energies[:-1], (2 * (positions + rotations @ site) @ slope)[:-1], atol=1e-4)
    assert energies[-1] == 1e9


# With linear interpolation, a node of 1e12 kT excludes the eight cells around it. That moves the surface of
# a sphere outward by 0.75 spacings on average. The count of those cells gives an exact volume.
@pytest.mark.parametrize("isLikePair", [True, False])
def test_hard_spheres(isLikePair):
    diameter, spacing = 3, 0.05
    first = createSphere(lambda r: 1e12 * (r < diameter - 0.75 * spacing), 3.2, spacing)
    second = createType(mass=4e4)
    second.addSites("pair", ORIGIN, 1)
    result = gb.computeVirialCoefficient(
        first, None if isLikePair else second, 1, interpolation=gb.GridBodyForce.Linear, **SHORT_SEARCH
    )
    b2 = result.b2.value_in_unit(VOLUME)
    assert np.cbrt(3 * b2 / (2 * np.pi)) == pytest.approx(diameter, abs=spacing)
    if not isLikePair:
        windows = np.lib.stride_tricks.sliding_window_view(first.potentials["pair"].values > 0, (2, 2, 2))
        assert abs(computeDeviation(result, windows.any(axis=(3, 4, 5)).sum() * spacing**3 / 2)) < 4
    masses = (1e4 if isLikePair else 4e4) * 1e4 * (unit.gram / unit.mole) ** 2
    assert result.b22 / (result.b2 * unit.AVOGADRO_CONSTANT_NA / masses) == pytest.approx(1)
    assert result.b22Error / result.b22 == pytest.approx(result.b2Error / result.b2)
    curve = result.potentialOfMeanForce
    assert curve.x[0] == pytest.approx(diameter, abs=2 * spacing)
    assert np.allclose(curve.y[curve.x > diameter + 2 * spacing], 0, atol=1e-9)


def test_square_well():
    diameter, outerDiameter, depth, edgeWidth = 1.5, 2.25, 1.5, 0.04

    def computeEnergy(distance):
        step = (1 - np.tanh((distance - outerDiameter) / edgeWidth)) / 2
        return 200 * np.maximum(1 - (distance / diameter) ** 2, 0) ** 2 - depth * step

    result = gb.computeVirialCoefficient(createSphere(computeEnergy, 2.5, 0.04), seed=2, **SHORT_SEARCH)
    assert abs(computeDeviation(result, integrateB2(computeEnergy, 2.5))) < 4
    curve = result.potentialOfMeanForce
    isInWell = (curve.x > diameter + 0.1) & (curve.x < outerDiameter - 0.2)
    assert isInWell.sum() > 5
    assert np.allclose(curve.y[isInWell], -depth * KT, atol=1e-3)


def test_charged_spheres(platform):
    def computeEnergy(distance):
        core = 100 * np.maximum(1 - distance**2 / 4, 0) ** 3
        return core + 30 * np.exp(-distance) / np.hypot(distance, 0.5) * np.maximum(1 - distance / 10, 0)

    sphere = createSphere(computeEnergy, 10, 0.2)
    result = gb.computeVirialCoefficient(sphere, seed=3, platform=platform, **SHORT_SEARCH)
    assert abs(computeDeviation(result, integrateB2(computeEnergy, 10))) < 4
    curve = result.potentialOfMeanForce
    isOutside = (curve.x > 2.4) & (curve.x < 8)
    expected = KT * computeEnergy(curve.x[isOutside])
    # The mean over a shell differs from the value at its middle by less than 0.5%.
    assert (np.abs(curve.y[isOutside] - expected) < 5 * curve.errors[isOutside] + 0.005 * expected).all()
    assert (curve.errors[isOutside] > 0).all()


@pytest.mark.parametrize(
    ("depth", "width", "exponent"), [(40, 0.05, 2), (15, 0.1, 8)], ids=["Gaussian", "flat"]
)
def test_deep_narrow_well(depth, width, exponent):
    first, second, expectedB2 = createWellPair(depth, width, exponent)
    result = gb.computeVirialCoefficient(first, second, seed=4)
    assert abs(computeDeviation(result, expectedB2)) < 4
    assert result.b2Error <= -0.01 * result.b2


def createLockAndKey(depth, width):
    """Create a pair with three sites that each fit one Gaussian well. Return it with its B2 and the error."""
    sites = np.array([[1, 0, 0], [-0.5, 0.75**0.5, 0], [-0.5, -(0.75**0.5), 0]])
    lock, key = createType(), createType()

    def computeEnergy(distance):
        return -depth / 3 * np.exp(-0.5 * (distance / width) ** 2)

    boundRotation = Rotation.from_rotvec([0.3, 2, -1])
    for index, site in enumerate(sites):
        center = boundRotation.apply(site) + np.array([0.2, 0, 1.2])
        lock.addPotential(f"site{index}", tabulateRadial(computeEnergy, 5 * width, width / 6, center))
        key.addSites(f"site{index}", [site - [0, 0, 1.2]], 1)

    # The reference integrates the first site's share of f, in coordinates that are centered on its well.
    random, count = np.random.default_rng(1), 200000
    scales = np.array([0.4, 1, 4])
    offsets = width * random.choice(scales[:2], (count, 1)) * random.normal(size=(count, 3))
    offsetDensity = stats.norm.pdf(offsets[..., None], scale=width * scales[:2]).prod(axis=1).mean(axis=1)
    vectors = width * random.choice(scales, (count, 1)) * random.normal(size=(count, 3))
    vectors[::4] = Rotation.random(count // 4, random).as_rotvec()
    haarDensity = np.sinc(np.linalg.norm(vectors, axis=1) / (2 * np.pi)) ** 2 / (8 * np.pi**2)
    vectorDensity = stats.norm.pdf(vectors[..., None], scale=width * scales).prod(axis=1).mean(axis=1)
    rotations = Rotation.from_rotvec(vectors)
    energies = [
        computeEnergy(np.linalg.norm(offsets + rotations.apply(arm) - arm, axis=1))
        for arm in sites - sites[0]
    ]
    total = np.sum(energies, axis=0)
    terms = -1.5 * np.expm1(-total) * energies[0] / total
    terms /= offsetDensity * (0.25 + 0.75 * vectorDensity / haarDensity)
    return lock, key, terms.mean(), stats.sem(terms)


def test_well_that_is_narrow_in_six_dimensions():
    lock, key, expectedB2, referenceError = createLockAndKey(20, 0.1)
    result = gb.computeVirialCoefficient(lock, key, seed=4, relativeError=0.05, searchSampleCount=100000)
    error = np.hypot(result.b2Error.value_in_unit(VOLUME), referenceError)
    assert result.b2.value_in_unit(VOLUME) == pytest.approx(expectedB2, abs=4 * error)


def test_exchange_symmetry():
    first, second, _ = createWellPair(12, width=0.2)
    first.addSites("well", *second.sites["well"])
    # A copy is sampled as an unlike partner.
    keywords = {"seed": 5, "relativeError": 0.02, "searchSampleCount": 50000}
    like, unlike = (
        gb.computeVirialCoefficient(first, other, **keywords) for other in (None, copy.copy(first))
    )
    assert abs((like.b2 - unlike.b2) / (like.b2Error**2 + unlike.b2Error**2).sqrt()) < 4


def test_error_coverage():
    first, second, expectedB2 = createWellPair(12, width=0.2)
    runCount = 400 if "GRIDBODY_LONG_TESTS" in os.environ else 10
    deviations = [
        computeDeviation(
            gb.computeVirialCoefficient(first, second, seed, relativeError=0.03, searchSampleCount=25000),
            expectedB2,
        )
        for seed in range(runCount)
    ]
    assert abs(np.mean(deviations)) < 4 / np.sqrt(runCount)
    assert 1e-4 < stats.chi2.cdf(np.sum(np.square(deviations)), runCount) < 1 - 1e-4


def test_result_is_independent_of_thread_count():
    first, second, _ = createWellPair(12, width=0.2)
    one, three, other = (
        gb.computeVirialCoefficient(
            first,
            second,
            seed,
            "CPU",
            relativeError=0.1,
            searchSampleCount=9000,
            properties={"Threads": count},
        )
        for seed, count in ((5, "1"), (5, "3"), (6, "1"))
    )
    assert (one.b2, one.b2Error) == (three.b2, three.b2Error)
    assert one.b2 != other.b2


def test_temperature():
    def computeEnergy(distance):
        return 5 * np.exp(-2 * distance**2)

    sphere = createSphere(computeEnergy, 3, 0.1, solvent=gb.Solvent(temperature=350))
    for temperature, expected in ((None, 350), (200 * unit.kelvin, 200)):
        result = gb.computeVirialCoefficient(sphere, seed=7, temperature=temperature, **SHORT_SEARCH)
        assert result.temperature == expected * unit.kelvin
        factor = TEMPERATURE / expected
        assert abs(computeDeviation(result, integrateB2(lambda r, k=factor: k * computeEnergy(r), 3))) < 4


def test_sample_limit(softSphere):
    with pytest.warns(RuntimeWarning, match=r"maxSampleCount \(100000\) was reached"):
        result = gb.computeVirialCoefficient(
            softSphere, seed=8, absoluteError=1e-15 * B22_UNIT, maxSampleCount=100000
        )
    assert not result.isConverged
    assert 50000 < result.sampleCount <= 100000


def test_interrupt(softSphere):
    sampleCounts = []

    def raiseSignal(sampleCount, expectedSampleCount):
        sampleCounts.append(sampleCount)
        signal.raise_signal(signal.SIGINT)

    previousHandler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            gb.computeVirialCoefficient(softSphere, reportProgress=raiseSignal)
    finally:
        signal.signal(signal.SIGINT, previousHandler)
    assert len(sampleCounts) == 1


@pytest.mark.parametrize(
    ("keywords", "errorType", "message"),
    [
        ({"second": "1aki.pdb"}, TypeError, "must be a BodyType"),
        ({"second": createType()}, openmm.OpenMMException, "do not interact"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"relativeError": 0}, ValueError, "relativeError is 0"),
        ({"absoluteError": 1 * unit.kelvin}, TypeError, "absoluteError is in kelvin"),
        ({"temperature": np.nan}, ValueError, "temperature is nan"),
        ({"maxSampleCount": 10}, openmm.OpenMMException, "maxSampleCount is 10, but must be at least"),
        ({"searchSampleCount": 0}, openmm.OpenMMException, "searchSampleCount is 0"),
        ({"platform": "GPU"}, ValueError, "platform is 'GPU'"),
    ],
)
def test_bad_arguments(softSphere, keywords, errorType, message):
    with pytest.raises(errorType, match=message):
        gb.computeVirialCoefficient(softSphere, **keywords)


def test_bad_types_and_poses(softSphere):
    with pytest.raises(openmm.OpenMMException, match="temperatures 300 K and 310 K"):
        gb.computeVirialCoefficient(softSphere, createSphere(lambda r: r, 1, 1, temperature=310))
    with pytest.raises(openmm.OpenMMException, match="must be at least -300 kT"):
        gb.computeVirialCoefficient(createSphere(lambda r: 0 * r - 1000, 1, 0.5))
    with pytest.raises(openmm.OpenMMException, match="computePairEnergies: rotation 1 must be orthonormal"):
        gb.computePairEnergies(softSphere, softSphere, np.ones((2, 3)), [np.eye(3), -np.eye(3)])
    with pytest.raises(ValueError, match="rotations has the shape"):
        gb.computePairEnergies(softSphere, softSphere, np.ones((2, 3)), [np.eye(3)])


def test_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("ion.pqr").write_text("ATOM      1  NA  ION     1       0.000   0.000   0.000  3.00 8.00\n")
    command = ["virial", "ion.pqr", "--ionic-strength", "0.1", "0.5", "--seed", "1", "--max-samples", "1e5"]
    command += ["--relative-error", "0.1", "--spacing", "0.3"]
    assert main([*command, "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    low, high = document["results"]
    assert (low["ionicStrength"], high["ionicStrength"], low["seed"]) == (0.1, 0.5, 1)
    assert low["b22"] > high["b22"] + 4 * np.hypot(low["b22Error"], high["b22Error"])
    table = Path("ion.virial.csv").read_text()
    rows = list(csv.DictReader(table.splitlines()))
    assert [float(row["B22 (mol mL/g^2)"]) for row in rows] == [low["b22"], high["b22"]]
    assert {row[0] for row in csv.reader(Path("ion.pmf.csv").read_text().splitlines()[1:])} == {
        "pH 7, 0.1 M",
        "pH 7, 0.5 M",
    }
    assert all(Path(f"ion.{kind}.png").read_bytes().startswith(b"\x89PNG") for kind in ("virial", "pmf"))

    for arguments, message in (
        (command, "pass --overwrite"),
        ([*command, "--overwrite", "--error", "-1"], "absoluteError is -1"),
        ([*command, "--overwrite", "--ionic-strength", "0.1", "-1"], "--ionic-strength is -1"),
        ([*command, "--out", "absent/ion"], "the directory absent does not exist"),
        ([*command, "--overwrite", "--ionic-strength", "0"], "B2 then diverges"),
        (["virial", "ion.npz", "--ph", "5"], "--ph does not apply to a saved type"),
    ):
        assert main(arguments) == 1
        assert message in capsys.readouterr().err
    assert Path("ion.virial.csv").read_text() == table


def test_command_with_saved_types(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first, second, expectedB2 = createWellPair(3, width=0.4)
    first.save("a.npz")
    second.save("b.npz")
    assert main(["virial", "a.npz", "b.npz", "--seed", "1", "--relative-error", "0.05", "--quiet"]) == 0
    output = capsys.readouterr()
    *_, b2, _, b2Error = output.out.splitlines()[1].split()
    assert float(b2) == pytest.approx(expectedB2, abs=4 * float(b2Error))
    assert output.err == ""
    assert Path("a-b.virial.csv").exists()
