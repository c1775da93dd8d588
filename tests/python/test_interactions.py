"""Site sets and the settings of each key, against closed forms."""

import copy
import pickle

import numpy as np
import openmm
import pytest
from openmm import unit
from scipy.spatial.transform import Rotation

import openmmgridbody as gb

Force = gb.GridBodyForce
POSITIONS = np.array([[0.13, -0.27, 0.31], [-0.42, 0.05, 0.11]])
WEIGHTS = np.array([1.5, -0.4])
OFFSET = np.array([0.6, 0.2, -0.3])
ROTATION = Rotation.from_rotvec([0.3, -0.5, 0.8]).as_matrix()


def createType(keys=("key",)):
    """Create a type with sites and the potential r^2, which cubic interpolation reproduces exactly."""
    bodyType = gb.BodyType(100, 10, (1e-3, 1e-2), 300)
    for key in keys:
        bodyType.addSites(key, 10 * POSITIONS * unit.angstrom, WEIGHTS * unit.elementary_charge)
        bodyType.addPotential(key, gb.Grid.fromFunction(lambda x, y, z: x**2 + y**2 + z**2, -3, 3, 0.5))
    return bodyType


def createPair(bodyType):
    model = gb.Model()
    model.addBodies(bodyType, positions=[[0, 0, 0], OFFSET], rotations=[np.eye(3), ROTATION])
    return model


def computeEnergies(model, platform="Reference"):
    context = model.createSimulation(gb.RigidBrownianIntegrator(300, 1), platform).context
    return {key: energy._value for key, energy in model.force.getEnergyByKey(context).items()}


def computeExpectedEnergy(pairRule, interpolation):
    points = np.array([(POSITIONS - OFFSET) @ ROTATION, POSITIONS @ ROTATION.T + OFFSET])
    # Linear interpolation exceeds x^2 by (x - x0)(x1 - x) between the nodes x0 and x1.
    excess = (points % 0.5) * (0.5 - points % 0.5) * (interpolation == Force.Linear)
    forward, backward = (points**2 + excess).sum(axis=-1) @ WEIGHTS
    return {Force.OneWay: forward, Force.Sum: forward + backward, Force.Symmetric: (forward + backward) / 2}[
        pairRule
    ]


def test_energy_of_each_interaction(platform):
    settings = {
        f"key{pairRule}{interpolation}": (pairRule, interpolation)
        for pairRule in (Force.Symmetric, Force.OneWay, Force.Sum)
        for interpolation in (Force.Linear, Force.Cubic)
    }
    model = createPair(createType([*settings, "default", "scaled"]))
    for key, setting in settings.items():
        model.force.setInteraction(key, *setting)
    model.force.addGlobalParameter("coupling", 0.25)
    model.force.setInteraction("scaled", scale="coupling")
    model.force.setPairRule(Force.Sum)
    expected = {key: computeExpectedEnergy(*setting) for key, setting in settings.items()}
    expected["default"] = computeExpectedEnergy(Force.Sum, Force.Cubic)
    expected["scaled"] = 0.25 * computeExpectedEnergy(Force.Symmetric, Force.Cubic)
    assert computeEnergies(model, platform) == pytest.approx(expected, rel=1e-5)


def test_none_keeps_present_value():
    force = Force()
    force.addGlobalParameter("coupling", 1)
    force.setInterpolation(Force.Linear)
    assert force.getInteraction("key") == (Force.Symmetric, Force.Linear, "")
    force.setInteraction("key", scale="coupling")
    force.setInteraction("key", pairRule=Force.Sum)
    assert force.getInteraction("key") == (Force.Sum, Force.Linear, "coupling")
    force.setInteraction("key", interpolation=Force.Cubic)
    assert openmm.XmlSerializer.clone(force).getInteraction("key") == (Force.Sum, Force.Cubic, "coupling")
    force.setInteraction("copy", *force.getInteraction("key"))
    force.setInteraction("copy", pairRule=Force.Symmetric, interpolation=Force.Linear, scale="")
    assert force.getInteraction("copy") == (Force.Symmetric, Force.Linear, "")


@pytest.mark.parametrize(
    ("keywords", "error", "pattern"),
    [
        ({"pairRule": 7}, openmm.OpenMMException, "7"),
        ({"interpolation": 5}, openmm.OpenMMException, "5"),
        ({"scale": "unknown"}, openmm.OpenMMException, "unknown"),
        ({"scale": 0.5}, TypeError, r"scale is 0\.5"),
    ],
)
def test_invalid_interaction(keywords, error, pattern):
    force = Force()
    with pytest.raises(error, match=pattern):
        force.setInteraction("key", **keywords)
    assert not force.hasInteraction("key")


def test_sites_round_trips(tmp_path):
    original = createType()
    original.addSites("uniform", POSITIONS[::-1], 2)
    original.addDensity("grid", gb.Grid([[[3.0]]], [0, 0, 0], 1))
    original.save(tmp_path / "type.npz")
    force = Force()
    force.addBodyType(original)
    for duplicate in (
        gb.BodyType.load(tmp_path / "type.npz"),
        pickle.loads(pickle.dumps(original)),
        copy.deepcopy(original),
        openmm.XmlSerializer.deserialize(openmm.XmlSerializer.serialize(force)).getBodyType(0),
    ):
        assert (list(duplicate.sites), list(duplicate.densities)) == (["key", "uniform"], ["grid"])
        for key, positions, weights in (("key", POSITIONS, WEIGHTS), ("uniform", POSITIONS[::-1], [2, 2])):
            assert duplicate.sites[key].positions._value == pytest.approx(positions, rel=1e-14)
            assert np.array_equal(duplicate.sites[key].weights, weights)


@pytest.mark.parametrize(
    ("arguments", "error", "pattern"),
    [
        (("new", [1, 2], 1), ValueError, "positions"),
        (("new", POSITIONS, [1, 2, 3]), ValueError, "weights"),
        (("new", POSITIONS, [1, np.nan]), openmm.OpenMMException, "finite"),
        (("key", POSITIONS, 1), openmm.OpenMMException, "'key'"),
    ],
)
def test_invalid_sites(arguments, error, pattern):
    with pytest.raises(error, match=pattern):
        createType().addSites(*arguments)
