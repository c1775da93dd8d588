#pragma once

#include "gridbody/RigidIntegrator.h"

namespace GridBodyPlugin {

/**
 * A rigid integrator with a heat bath. Its noise is a function of the seed, the step count and the body or
 * particle. If the step count is set back, it switches to noise that it has not used.
 *
 * Its grids are interpolated linearly, at a body's center of mass, and must be Clamped or Periodic.
 */
class RigidThermalIntegrator : public RigidIntegrator {
public:
    /** Get the temperature of the heat bath, in kelvin. */
    double getTemperature() const { return getSettings().temperature; }
    /** Set the temperature of the heat bath, in kelvin. */
    void setTemperature(double value);

    /** Get the default friction of free particles, in 1/ps. It is initially 1. */
    double getFriction() const { return getSettings().friction; }
    /**
     * Set the friction, in 1/ps, of free particles to which no GridBodyForce gives a diffusion coefficient or
     * a friction.
     */
    void setFriction(double value);

    /** Get the seed of the noise. */
    int getRandomNumberSeed() const { return chosenSeed; }
    /**
     * Set the seed of the noise. With 0, the default, each new Context draws its own, so runs that load one
     * State are independent. With a seed, a new Context continues the noise of a State that was saved under
     * the same seed. A checkpoint always restores the noise exactly.
     */
    void setRandomNumberSeed(int value);

    /** Get whether step sizes that give wrong dynamics are errors, as they are by default. */
    bool getValidatesStepSize() const { return getSettings().validatesStepSize; }
    /**
     * Set whether an unstable Brownian step stops the run, and whether a Langevin step that is
     * longer than twice every friction time of a body or particle is rejected.
     */
    void setValidatesStepSize(bool value) { editSettings().validatesStepSize = value; }

    /** Get whether the temperature comes from a grid. */
    bool hasTemperatureGrid() const { return getSettings().temperatureGrid.has_value(); }
    /** Get the temperature grid, in kelvin. Throws if there is none. */
    const FixedGrid& getTemperatureGrid() const;
    /** Take the bath's temperature, in kelvin, from a grid. Mobilities do not change with it. */
    void setTemperatureGrid(const FixedGrid& field);
    /** Get whether the temperature grid applies to bodies (the default) or only to free particles. */
    bool getTemperatureGridActsOnBodies() const { return getSettings().temperatureGridActsOnBodies; }
    /** Set whether the temperature grid applies to bodies. */
    void setTemperatureGridActsOnBodies(bool value) { editSettings().temperatureGridActsOnBodies = value; }
    /** Remove the temperature grid, so that the temperature is uniform. */
    void clearTemperatureGrid() { editSettings().temperatureGrid.reset(); }

    /** Get the number of diffusion grids. */
    int getNumDiffusionGrids() const { return static_cast<int>(getSettings().diffusionGrids.size()); }
    /**
     * Add a dimensionless, position-dependent factor on mobility, and return the grid's index. At most one
     * grid may apply to each body or particle.
     */
    int addDiffusionGrid(const DiffusionGrid& field);
    /** Get the diffusion grid with an index. */
    const DiffusionGrid& getDiffusionGridParameters(int index) const;
    /** Replace the diffusion grid with an index. */
    void setDiffusionGridParameters(int index, const DiffusionGrid& field);

protected:
    RigidThermalIntegrator(Dynamics dynamics, double temperature, double stepSize);

    void initialize(OpenMM::ContextImpl& context) override;
    void createCheckpoint(std::ostream& stream) const override;
    void loadCheckpoint(std::istream& stream) override;
    void serializeParameters(OpenMM::SerializationNode& node) const override;
    void deserializeParameters(const OpenMM::SerializationNode& node) override;
    void selectUnusedNoise() override;
    void recordUsedNoise() override;

private:
    int chosenSeed = 0;
    /** Every step count below this may have used its noise in the current epoch. */
    long long firstUnusedStep = 0;
};

/**
 * Overdamped dynamics of rigid bodies and free particles, by the Euler-Maruyama method.
 *
 * In one step a body moves along its own axes by the six numbers
 *
 *     (dx, dtheta) = M (F, torque) dt + kT div(M) dt + sqrt(2 kT dt M) xi
 *
 * where M is its 6x6 mobility and xi is standard normal. A free particle does the same with a scalar
 * mobility. Velocities are ignored. If the System has a barostat they are set to those of an ideal gas,
 * from which it computes the pressure.
 */
class RigidBrownianIntegrator : public RigidThermalIntegrator {
public:
    /**
     * Create an integrator.
     *
     * @param temperature  in kelvin
     * @param stepSize     in ps
     */
    RigidBrownianIntegrator(double temperature, double stepSize)
        : RigidThermalIntegrator(Dynamics::Brownian, temperature, stepSize) {}
};

/**
 * Langevin dynamics of rigid bodies and free particles, with the inverse of the 6x6 mobility as friction.
 *
 * A step is a kick, half a free flight, an exact solution of friction and noise, and the other half of the
 * flight: BAOAB, with velocities that lag by half a step as in OpenMM's LangevinMiddleIntegrator. With
 * a friction rate g, that diffuses too fast by (g dt/2) coth(g dt/2). Where the excess would exceed 1%, the
 * friction step takes the form of Gronbech-Jensen and Farago, whose diffusion and drift are exact.
 */
class RigidLangevinIntegrator : public RigidThermalIntegrator {
public:
    /**
     * Create an integrator.
     *
     * @param temperature  in kelvin
     * @param stepSize     in ps
     */
    RigidLangevinIntegrator(double temperature, double stepSize)
        : RigidThermalIntegrator(Dynamics::Langevin, temperature, stepSize) {}

    /** Get whether the friction step is corrected at high friction, as it is by default. */
    bool getCorrectsDiffusion() const { return getSettings().correctsDiffusion; }
    /**
     * Set whether the friction step is corrected at high friction. Without that, the method is plain BAOAB.
     */
    void setCorrectsDiffusion(bool value) { editSettings().correctsDiffusion = value; }

    /** Get whether bodies take Brownian steps. */
    bool getOverdampedBodies() const { return getSettings().overdampedBodies; }
    /** Set whether bodies take Brownian steps among inertial particles. They then have no kinetic energy. */
    void setOverdampedBodies(bool value) { editSettings().overdampedBodies = value; }
    /** Get whether free particles take Brownian steps. */
    bool getOverdampedParticles() const { return getSettings().overdampedParticles; }
    /** Set whether free particles take Brownian steps among inertial bodies, without kinetic energy. */
    void setOverdampedParticles(bool value) { editSettings().overdampedParticles = value; }
};

} // namespace GridBodyPlugin
