"""Rigid bodies that interact through 3-D grids, for OpenMM."""

# This loads OpenMM, and then the extension, which is linked to OpenMM's libraries.
from ._bindings import version_check  # noqa: F401

# isort: split
from ._analysis.association import AssociationRate, PairPoses, computeAssociationRate
from ._analysis.curves import Curve, plotCurves, writeCurves
from ._analysis.diffusion import Diffusion, computeDiffusion, computeRotation
from ._analysis.rdf import computeRadialDistribution
from ._analysis.reaction_criterion import ReactionCriterion
from ._analysis.slices import plotSlices
from ._analysis.virial import VirialCoefficient, computePairEnergies, computeVirialCoefficient
from ._arbd import ArbdProject, ArbdWarning, readBodyTrajectory
from ._bindings import openmm_patches, platforms, xml_validation
from ._bindings.platforms import findPlatform, getPlatformStatus
from ._builders.options import BuildOptions
from ._core.body_state import BodyState, getBodyState
from ._core.body_type import BodyType, StructureWarning
from ._core.force import GridBodyForce
from ._core.grid import Boundary, Grid
from ._core.integrators import (
    DiffusionGridParameters,
    RigidBrownianIntegrator,
    RigidIntegrator,
    RigidLangevinIntegrator,
    RigidThermalIntegrator,
    RigidVerletIntegrator,
    TemperatureGridParameters,
)
from ._core.parameters import (
    BodyMakeup,
    BodyParameters,
    FixedPotentialParameters,
    Interaction,
    ParticleDiffusionParameters,
    ParticleFrictionParameters,
    ParticleSetParameters,
)
from ._core.pose_evaluator import PoseEvaluation, PoseEvaluator
from ._core.rigid import RigidBodies, makeRigid
from ._data.atoms import Atoms
from ._data.body_type_data import FarField, SiteSet
from ._data.solvent import Solvent
from ._io.poses import BodyTrajectory
from ._modeling.contact import ContactPotential
from ._modeling.model import Model
from ._modeling.simulation import Simulation
from ._workflows.pair_poses import writePairPoses
from ._workflows.reporters import AtomReporter, BodyReporter
from ._workflows.sweeps import Task, runSweep

__version__ = "0.3.0"

__all__ = [
    "ArbdProject",
    "ArbdWarning",
    "AssociationRate",
    "AtomReporter",
    "Atoms",
    "BodyMakeup",
    "BodyParameters",
    "BodyReporter",
    "BodyState",
    "BodyTrajectory",
    "BodyType",
    "Boundary",
    "BuildOptions",
    "ContactPotential",
    "Curve",
    "Diffusion",
    "DiffusionGridParameters",
    "FarField",
    "FixedPotentialParameters",
    "Grid",
    "GridBodyForce",
    "Interaction",
    "Model",
    "PairPoses",
    "ParticleDiffusionParameters",
    "ParticleFrictionParameters",
    "ParticleSetParameters",
    "PoseEvaluation",
    "PoseEvaluator",
    "ReactionCriterion",
    "RigidBodies",
    "RigidBrownianIntegrator",
    "RigidIntegrator",
    "RigidLangevinIntegrator",
    "RigidThermalIntegrator",
    "RigidVerletIntegrator",
    "Simulation",
    "SiteSet",
    "Solvent",
    "StructureWarning",
    "Task",
    "TemperatureGridParameters",
    "VirialCoefficient",
    "computeAssociationRate",
    "computeDiffusion",
    "computePairEnergies",
    "computeRadialDistribution",
    "computeRotation",
    "computeVirialCoefficient",
    "findPlatform",
    "getBodyState",
    "getPlatformStatus",
    "makeRigid",
    "plotCurves",
    "plotSlices",
    "readBodyTrajectory",
    "runSweep",
    "writeCurves",
    "writePairPoses",
]

platforms.loadPlugins()
openmm_patches.installPatches(
    [GridBodyForce, RigidBrownianIntegrator, RigidLangevinIntegrator, RigidVerletIntegrator]
)
xml_validation.installValidation()
