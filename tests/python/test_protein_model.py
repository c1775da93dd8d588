"""The default energy model, against closed forms, quadrature and measurements."""

import csv
import pickle
import runpy

import numpy as np
import openmm
import pytest
import trimesh
from openmm import unit
from scipy.integrate import quad
from scipy.spatial.transform import Rotation

import openmmgridbody as gb
from conftest import ROOT, VILLIN
from experiments import LONG
from openmmgridbody._builders import hydrodynamics

KT = 8.314462e-3 * 293.15
DIELECTRIC, SOLUTE_DIELECTRIC = 80.1, 4
COULOMB = 138.935458 / DIELECTRIC
ION_RADIUS = 0.2
DIRECTION = np.array([0.6, 0.48, 0.64])


@pytest.fixture(autouse=True)
def useFewBeads(monkeypatch):
    monkeypatch.setattr(hydrodynamics, "_MAX_BEAD_COUNT", 30)


def buildBeads(tmp_path, rows, residueName="UNK", **options):
    """Build a type from rows of x, y, z, charge and radius, in nm."""
    path = tmp_path / "beads.pqr"
    np.savetxt(path, np.array(rows) * [10, 10, 10, 1, 10], f"ATOM 1 C {residueName} 1" + " %.4f" * 5)
    return gb.BodyType.fromStructure(path, dielectric=DIELECTRIC, **options)


def computeScreening(ionicStrength):
    return np.sqrt(8 * np.pi * COULOMB / KT * 0.602214 * ionicStrength)


def computeKeyEnergies(key, first, second, positions):
    """Compute one key's energy, with `second` unrotated at each position."""
    force = gb.GridBodyForce()
    indices = [force.addBodyType(first), force.addBodyType(second)]
    force.addGlobalParameter("scale", 1)
    force.setKeyScale(key, "scale")
    evaluator = gb.PoseEvaluator(force, indices, platform="Reference")
    poses = np.stack([0 * positions, positions], 1), np.tile(np.eye(3), (len(positions), 2, 1, 1))
    total = evaluator.evaluate(*poses).energies._value
    evaluator.setParameter("scale", 0)
    return total - evaluator.evaluate(*poses).energies._value


def createProbe(key, weight=1):
    probe = gb.BodyType(1, 1, (1, 1), 293.15)
    probe.addSites(key, [[0, 0, 0]], weight)
    return probe


@pytest.mark.parametrize("ionicStrength", [0, 0.005, 0.15, 1])
def test_charged_spheres_match_debye_huckel(tmp_path, ionicStrength):
    radius, screening = 1.2, computeScreening(ionicStrength)
    sphere = buildBeads(tmp_path, [[0, 0, 0, 1, radius]], ionicStrength=ionicStrength)
    factor = np.exp(screening * (radius + ION_RADIUS)) / (1 + screening * (radius + ION_RADIUS))
    # The gaps extend from within the grid, through its taper, into the far field.
    gaps = np.linspace(0.4, min(4 / max(screening, 1e-9), 30), 40)
    for partner, distances, amplitude in (
        (createProbe("charge"), radius + gaps, factor),
        (sphere, 2 * radius + gaps, factor**2),
    ):
        expected = COULOMB * amplitude * np.exp(-screening * distances) / distances
        energies = computeKeyEnergies("charge", sphere, partner, distances[:, None] * DIRECTION)
        assert energies == pytest.approx(expected, rel=0.04, abs=0.005 * expected[0])


@pytest.mark.parametrize("ionicStrength", [0, 0.01])
def test_far_field_keeps_kirkwood_dipole(tmp_path, ionicStrength):
    radius, screening = 1.5, computeScreening(ionicStrength)
    rows = [[0, 0, 0, 0, radius], [0, 0, 0.3, 1, 0.15], [0, 0, -0.3, -1, 0.15]]
    sphere = buildBeads(tmp_path, rows, ionicStrength=ionicStrength)
    # The dipole terms in the sphere, in the ion-free shell and outside match at both boundaries.
    outer, x = radius + ION_RADIUS, screening * (radius + ION_RADIUS)
    conditions = [
        [radius, -(radius**-2), -radius, 0],
        [SOLUTE_DIELECTRIC, 2 * DIELECTRIC / radius**3, -DIELECTRIC, 0],
        [0, outer**-2, outer, -(1 + x) * np.exp(-x) / outer**2],
        [0, -2 / outer**3, 1, (2 + 2 * x + x**2) * np.exp(-x) / outer**3],
    ]
    source = 0.6 * COULOMB * DIELECTRIC / SOLUTE_DIELECTRIC
    amplitude = np.linalg.solve(
        conditions, [-source / radius**2, 2 * SOLUTE_DIELECTRIC * source / radius**3, 0, 0]
    )[3]
    distances = np.array([2.5, 3.2, 4, 6, 10, 12])
    expected = amplitude * (1 + screening * distances) * np.exp(-screening * distances) / distances**2
    # Where the grid ends, the octupole of the eight sources is no longer cancelled. It is up to 6% there.
    for direction in (DIRECTION, -DIRECTION, np.array([0, 0, 1])):
        energies = computeKeyEnergies("charge", sphere, createProbe("charge"), distances[:, None] * direction)
        assert energies == pytest.approx(expected * direction[2], rel=0.06)
        assert energies[-2:] == pytest.approx(expected[-2:] * direction[2], rel=0.02)


def test_contact_matches_quadrature(tmp_path):
    """One sphere is built from a structure and the other from a mesh, on different lattices."""
    depth, thickness, width = 0.15, 0.3, 0.5
    options = {"stiffness": 1000, "attraction": 10, "spacing": 0.1}
    bead = buildBeads(tmp_path, [[0, 0, 0, 0, 1.2]], "TRP", **options)
    trimesh.creation.icosphere(4, radius=1.6).export(tmp_path / "sphere.stl")
    density = 1 * unit.gram / unit.centimeter**3
    mesh = gb.BodyType.fromMesh(
        tmp_path / "sphere.stl", unit.nanometer, density, dielectric=DIELECTRIC, **options
    )

    def integrateDirection(siteRadius, potentialRadius, distance, attraction):
        def computeEnergyPerArea(cosine):
            gap = np.sqrt(
                distance**2 + (siteRadius - depth) ** 2 - 2 * distance * (siteRadius - depth) * cosine
            )
            gap -= potentialRadius + depth
            core = 1000 * (0.2 * (-gap - 0.1) if gap < -0.2 else min(gap, 0) ** 2 / 2)
            return core - thickness * attraction * np.cos(np.pi / 2 * np.clip(gap / width, 0, 1)) ** 2

        return 2 * np.pi * siteRadius**2 * quad(computeEnergyPerArea, 0, 1, limit=200)[0]

    distances = np.array([2.5, 2.8, 2.95])
    # Tryptophan has 98% of the maximum attraction.
    expected = [
        (integrateDirection(1.2, 1.6, r, 10) + integrateDirection(1.6, 1.2, r, 9.8)) / 2 for r in distances
    ]
    assert computeKeyEnergies("contact", bead, mesh, distances[:, None] * DIRECTION) == pytest.approx(
        expected, rel=0.08
    )


def test_desolvation_matches_quadrature(tmp_path):
    radius, screening = 1.5, computeScreening(0.15)
    sphere = buildBeads(tmp_path, [[0, 0, 0, 0, radius]], spacing=0.1)

    def computeEnergy(distance):
        def computeIntegrand(r):
            area = np.pi * r * (radius**2 - (distance - r) ** 2) / distance
            t = np.clip(2 * r - 1, 0, 1)
            field = (1 + screening * r) * np.exp(-screening * r) / (r**2 + 0.15**2)
            return area * field**2 * (1 - t * t * (3 - 2 * t))

        polarizability = (DIELECTRIC - SOLUTE_DIELECTRIC) / (2 * DIELECTRIC + SOLUTE_DIELECTRIC)
        return 3 / (4 * np.pi) * COULOMB * polarizability * quad(computeIntegrand, distance - radius, 1)[0]

    # The ion is a built type too, so the default pair rule halves the term that its weight doubles.
    ion = buildBeads(tmp_path, [[0, 0, 0, -2, 0.2]], spacing=0.1)
    distances = radius + np.array([0.2, 0.35, 0.5])
    energies = computeKeyEnergies("desolvation", sphere, ion, distances[:, None] * DIRECTION)
    # The lattice locates the surface to a tenth of its spacing.
    for distance, energy in zip(distances, energies, strict=True):
        assert 4 * computeEnergy(distance + 0.01) < energy < 4 * computeEnergy(distance - 0.01)


def test_force_is_gradient_across_grid_boundary(villin, platform):
    force = gb.GridBodyForce()
    index = force.addBodyType(villin)
    distances = np.linspace(2.6, 9, 1281)
    positions = np.stack([np.zeros((len(distances), 3)), distances[:, None] * DIRECTION], 1)
    rotations = np.tile([np.eye(3), Rotation.from_rotvec([1, 2, 0]).as_matrix()], (len(distances), 1, 1, 1))
    result = gb.PoseEvaluator(force, [index, index], platform=platform).evaluate(positions, rotations)
    forces = result.forces._value[:, 1] @ DIRECTION
    work = (forces[1:] + forces[:-1]) / 2 * np.diff(distances)
    assert -np.diff(result.energies._value) == pytest.approx(work, rel=0.01, abs=1e-3 * np.abs(work).max())
    assert result.energies._value[-1] == 0


def test_uniform_field_acts_on_net_charge(villin):
    model = gb.Model()
    model.addBodies(villin, positions=[0, 0, 0])
    ramp = gb.Grid(np.broadcast_to(-3.0 * np.arange(9), (9, 9, 9)), origin=[-4, -4, -4], steps=1)
    model.force.addFixedPotential("charge", ramp)
    context = model.createSimulation(gb.RigidBrownianIntegrator(293.15, 1), "Reference").context
    # The headpiece has five lysines, an arginine, two glutamates and two aspartates.
    assert villin.netCharge._value == pytest.approx(2)
    assert gb.getBodyState(context).forces._value[0] == pytest.approx([0, 0, 6], abs=1e-6)


def test_copies_keep_energy(villin, tmp_path):
    villin.save(tmp_path / "type.npz")
    force = gb.GridBodyForce()
    force.addBodyType(villin)
    positions, rotations = np.array([2.2, 3, 5])[:, None] * DIRECTION, np.tile(np.eye(3), (3, 1, 1))
    expected = gb.computePairEnergies(villin, villin, positions, rotations, "Reference")._value
    assert expected.all()
    for duplicate in (
        gb.BodyType.load(tmp_path / "type.npz"),
        pickle.loads(pickle.dumps(villin)),
        openmm.XmlSerializer.deserialize(openmm.XmlSerializer.serialize(force)).getBodyType(0),
    ):
        energies = gb.computePairEnergies(duplicate, duplicate, positions, rotations, "Reference")._value
        assert energies.tolist() == expected.tolist()


def test_generic_and_protein_types_interact(tmp_path):
    # This sphere excludes almost no salt, so both models give it the potential of a point charge.
    protein, generic = (
        buildBeads(tmp_path, [[0, 0, 0, 1, 0.5]], ionicStrength=0.005, electrostatics=name)
        for name in ("poisson-boltzmann", "screened")
    )
    distances = np.array([0.4, 1.5, 5])
    assert computeKeyEnergies("contact", protein, generic, distances[:, None] * DIRECTION)[0] > 10 * KT
    expected = COULOMB * np.exp(-computeScreening(0.005) * distances) / distances
    energies = computeKeyEnergies("charge", protein, generic, distances[:, None] * DIRECTION)
    assert energies[1:] == pytest.approx(expected[1:], rel=0.03)


def test_bound_counterions_reduce_far_potential_only_in_salt(tmp_path):
    (tmp_path / "ion.pdb").write_text(
        "HETATM    1 CA    CA A   1       0.000   0.000   0.000  1.00  0.00          CA\n"
    )
    for ionicStrength, fraction in ((0, 0), (0.003, 0.3)):
        ion = gb.BodyType.fromStructure(
            tmp_path / "ion.pdb", ionicStrength=ionicStrength, dielectric=DIELECTRIC, ionBinding=0.4
        )
        expected = 2 * (1 - fraction) * COULOMB * np.exp(-6 * computeScreening(ionicStrength)) / 6
        energy = computeKeyEnergies("charge", ion, createProbe("charge"), np.array([6 * DIRECTION]))[0]
        assert (ion.netCharge._value, energy) == pytest.approx((2, expected), rel=0.03)
    with pytest.raises(ValueError, match=r"ionBinding is 1\.0; it must be less than 1"):
        gb.BodyType.fromStructure(tmp_path / "ion.pdb", ionBinding=1)


def test_ignored_ph_is_reported():
    with pytest.warns(gb.StructureWarning, match="hydrogens fix the protonation.*pH 3 does not change it"):
        gb.BodyType.fromStructure(VILLIN, pH=3, spacing=0.5)


def test_lysozyme_virial_coefficients_match_measurements(data):
    with (data / "measurements" / "virial_coefficients.tsv").open() as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["pH"] == "7.0"]
    b22Unit = 1e-4 * unit.mole * unit.milliliter / unit.gram**2
    errors = []
    for row in rows if LONG else rows[::13]:
        path = data / "measurements" / "structures" / row["structure"]
        lysozyme = gb.BodyType.fromStructure(path, ionicStrength=float(row["ionic_strength_M"]))
        result = gb.computeVirialCoefficient(
            lysozyme, seed=1, absoluteError=0.4 * b22Unit, searchSampleCount=20_000
        )
        errors.append(result.b22 / b22Unit - float(row["B22_1e4_mol_mL_per_g2"]))
    assert np.sqrt(np.mean(np.square(errors))) < 2


def test_crystal_pose_is_near_minimum(data):
    relaxComplex = runpy.run_path(str(ROOT / "benchmarks" / "crystal_poses.py"))["relaxComplex"]
    path = data / "measurements" / "structures" / "1BRS.pdb.gz"
    result = relaxComplex(*(gb.BodyType.fromStructure(path, [chain]) for chain in "AD"))
    assert result.crystalEnergy < -10 * KT
    assert result.rmsd < 0.2
