"""The closed form of the linearized Poisson-Boltzmann potential of charges in a dielectric sphere."""

import numpy as np
import scipy

INTERIOR_DIELECTRIC, ION_RADIUS = 4, 0.2


def computeKirkwoodPotential(points, positions, charges, radius, settings, orders=range(60)):
    """Sum the multipoles of the given orders at points outside a sphere around the origin, in kJ/mol/e."""
    distances, offsets = np.linalg.norm(points, axis=1), np.linalg.norm(positions, axis=1)
    cosines = points @ positions.T / np.outer(distances, np.maximum(offsets, 1e-30))
    outer, ratio = radius + ION_RADIUS, INTERIOR_DIELECTRIC / settings.dielectric
    screening, ionDistances = settings.screening, np.maximum(distances, outer)
    potential = np.zeros(len(points))
    for n in orders:
        if screening > 0:
            boundaryValue = scipy.special.spherical_kn(n, screening * outer)
            slope = screening * outer * scipy.special.spherical_kn(n, screening * outer, True) / boundaryValue
            decay = scipy.special.spherical_kn(n, screening * ionDistances) / boundaryValue
        else:
            slope, decay = -(n + 1), (outer / ionDistances) ** (n + 1)
        # In the ion-free layer, the radial function is x^-(n + 1) + reflection x^n, with x = r / radius.
        reflection = (slope + n + 1) / (n - slope) * (radius / outer) ** (2 * n + 1)
        amplitude = (2 * n + 1) / (n + 1 + n * ratio - n * reflection * (1 - ratio))
        x = np.minimum(distances, outer) / radius
        angular = scipy.special.eval_legendre(n, cosines) @ (charges * (offsets / radius) ** n)
        potential += amplitude * (x ** -(n + 1) + reflection * x**n) * decay * angular
    return settings.coulomb / radius * potential
