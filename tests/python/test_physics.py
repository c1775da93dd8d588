"""A statistical result passes within five standard errors, which its own samples give."""

import numpy as np
import pytest

import experiments

THERMOSTATS = pytest.mark.parametrize("dynamics", ["Brownian", "Langevin"])
INTERVALS = pytest.mark.parametrize("interval", [1, 4])


def test_free_top(platform):
    _, angularVelocities, euler, momentumErrors = experiments.simulateFreeTop(platform)
    assert angularVelocities[:, 1].min() < -2, "the top should flip"
    assert np.abs(angularVelocities - euler).max() < 1e-3
    assert np.abs(momentumErrors).max() < 1e-9


def test_second_order_energy_error(platform):
    stepSizes, errors = experiments.simulateCollision(platform)
    assert errors[0] < 0.01
    assert np.polyfit(np.log(stepSizes), np.log(errors), 1)[0] == pytest.approx(2, abs=0.15)


def test_equipartition(platform):
    result = experiments.measureEquipartition(platform)
    assert result.error.max() < 0.015
    assert result.maxDeviation < 5


@THERMOSTATS
def test_diffusion_tensor(platform, dynamics):
    result = experiments.measureDiffusionTensor(platform, dynamics)
    assert result.error.max() < 0.05
    assert result.maxDeviation < 5


@THERMOSTATS
@INTERVALS
def test_boltzmann_distribution_in_trap(platform, dynamics, interval):
    assert experiments.measureTrappedBody(platform, dynamics, interval).maxDeviation < 5


@THERMOSTATS
@INTERVALS
def test_pair_distribution(platform, dynamics, interval):
    assert experiments.measurePairDistribution(platform, dynamics, interval).maxDeviation < 5


@THERMOSTATS
def test_uniform_density_in_diffusion_gradient(platform, dynamics):
    result = experiments.measureDensityInDiffusionGradient(platform, dynamics)
    # Without the drift term the density would range from 0.5 to 2.
    assert result.error.max() < 0.1
    assert result.maxDeviation < 5


def test_temperature_grid(platform):
    result = experiments.measureTemperatureProfile(platform)
    assert result.error.max() < 15
    assert result.maxDeviation < 5


def test_energy_conservation_in_water(platform):
    if platform in ("Reference", "OpenCL"):
        pytest.skip("PME for 8,867 atoms is too slow here")
    steps = 60 if platform == "CPU" else 50_000 if experiments.LONG else 2000
    _, total, kinetic, deformation = experiments.simulateProteinInWater(platform, steps)
    assert np.ptp(total) < 0.02 * np.ptp(kinetic)
    assert deformation < 1e-6
