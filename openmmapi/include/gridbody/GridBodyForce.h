#pragma once

#include "gridbody/BodyType.h"
#include "gridbody/FixedGrid.h"
#include "openmm/Context.h"
#include "openmm/Force.h"
#include "openmm/System.h"

namespace GridBodyPlugin {

/** The representation of a body by particles. The rigid integrators treat all representations equally. */
enum class BodyMakeup {
    /** Atoms that other forces hold together. Under a built-in integrator they stay flexible. */
    FlexibleAtoms,
    /** Atoms without internal forces, which require a rigid integrator or constraints. */
    RigidAtoms,
    /** The four frame particles of the type, and then any massless, attached particles. */
    Frame
};

/** A group of particles that carries the grids of a BodyType. */
struct Body {
    /** The index of the body's type in the force. */
    int type = 0;
    /** The indices of the body's particles in the System. */
    std::vector<int> particles;
    /** Each particle's position in the body frame, in nm. */
    std::vector<Vec3> coordinates;
    /** The representation of the body by its particles. */
    BodyMakeup makeup = BodyMakeup::FlexibleAtoms;
};

/** A potential at rest in the lab frame. It acts on the densities and particles that have its key. */
struct FixedPotential : FixedGrid {
    /** Create a potential, in kJ/mol per unit amount, that is zero outside its grid. */
    FixedPotential(std::string key, Grid grid, double scale = 1)
        : FixedGrid(std::move(grid), Boundary::Zero, scale), key(std::move(key)) {}
    /** Create a potential with the grid, scale and boundary conditions of `field`. */
    FixedPotential(std::string key, const FixedGrid& field) : FixedGrid(field), key(std::move(key)) {}

    /** The key that pairs potentials with densities and particles. */
    std::string key;
    /** If not empty, the potential acts on bodies of these types and on nothing else. */
    std::vector<int> types;
};

/** Point particles that sample all body potentials and fixed potentials that have one key. */
struct ParticleSet {
    /** The key that pairs potentials with densities and particles. */
    std::string key;
    /** The indices of the particles in the System. */
    std::vector<int> particles;
    /** The weight of each particle. Its energy in a potential is the weight times the sampled value. */
    std::vector<double> weights;
    /**
     * If not empty, an expression that replaces the sampled value. It has the syntax of OpenMM's custom
     * forces, and may use `value`, the per-particle parameters and the force's global parameters. It is
     * evaluated only where the interpolation needs no node beyond a Zero boundary, so it should vanish toward
     * such boundaries.
     */
    std::string expression{};
    /** The per-particle parameters of the expression by name, each with one value per particle. */
    std::map<std::string, std::vector<double>> parameters{};
};

/** The diffusion coefficients, in nm^2/ps at one temperature, of particles that belong to no body. */
struct ParticleDiffusion {
    /** The indices of the particles in the System. */
    std::vector<int> particles;
    /** The diffusion coefficient of each particle, in nm^2/ps. */
    std::vector<double> coefficients;
    /** The temperature at which the coefficients hold, in kelvin. */
    double temperature = 0;
};

/** The friction rates of particles that belong to no body. */
struct ParticleFriction {
    /** The indices of the particles in the System. */
    std::vector<int> particles;
    /** The friction rate of each particle, in 1/ps. */
    std::vector<double> rates;
};

struct Interaction;

/**
 * Interactions of bodies and point particles through grids. The energy has four terms:
 *
 * - body-body: the sum, over keys and over the nodes of one body's density, of the amount times the other
 *   body's potential at the node;
 * - body-fixed: the sum of a body's amounts times the fixed potentials at its nodes;
 * - particle-body: a particle's weight times a body's potential at the particle;
 * - particle-fixed: a particle's weight times the fixed potentials at the particle.
 *
 * A body is a group of ordinary particles. Its pose is their mass-weighted best fit to their body-frame
 * coordinates, and the force on them is the exact gradient through that fit. A body never acts on itself
 * or on its own particles.
 *
 * @code
 * auto* force = new GridBodyForce();
 * force->addFrameBodies(system, force->addBodyType(type), 100);
 * system.addForce(force);
 * @endcode
 *
 * Call updateParametersInContext() to apply changes to an existing Context.
 */
class GridBodyForce : public OpenMM::Force {
public:
    /** The method that interpolates potentials between nodes. */
    enum Interpolation : int {
        /** Trilinear. The force is discontinuous between grid cells. */
        Linear,
        /** Catmull-Rom. The force is continuous. */
        Cubic
    };
    /** How the two directions are combined if both bodies have a density and a potential under a key. */
    enum PairRule : int {
        /** The mean of the two directions, independent of the order of the bodies. */
        Symmetric,
        /** The lower-index body's density in the higher-index body's potential, at half the cost. */
        OneWay,
        /** Both directions in full, for keys whose directions are distinct energies, such as desolvation. */
        Sum
    };

    /** The maximum number of bodies in one force. */
    static constexpr int MaxBodies = 10000000;
    /** The maximum number of body types. makeRigid() may create one for each molecule of a large System. */
    static constexpr int MaxTypes = 2000000;

    /** Create a force without types, bodies or potentials. */
    GridBodyForce();

    /** Get the interpolation of keys without an Interaction of their own. The default is Cubic. */
    Interpolation getInterpolation() const { return interpolation; }
    /** Set the interpolation of keys without an Interaction of their own. */
    void setInterpolation(Interpolation method);
    /** Get the pair rule of keys without an Interaction of their own. The default is Symmetric. */
    PairRule getPairRule() const { return pairRule; }
    /** Set the pair rule of keys without an Interaction of their own. */
    void setPairRule(PairRule rule);
    /** Get whether this force requests periodic boundaries. */
    bool usesPeriodicBoundaryConditions() const override { return periodic; }
    /**
     * Set whether this force requests periodic boundaries. It also uses them if any other force in the
     * System does, because positions are then defined only up to a box vector.
     */
    void setUsesPeriodicBoundaryConditions(bool value) { periodic = value; }

    /** Get the force group of the body-body and body-fixed terms, or -1 for that of the force. */
    int getGridGridForceGroup() const { return gridGridGroup; }
    /** Set the force group of the body-body and body-fixed terms, or -1 for that of the force. */
    void setGridGridForceGroup(int group);

    /** Get the number of replicas. The default is 1. */
    int getNumReplicas() const { return numReplicas; }
    /**
     * Divide the System's particles, and this force's bodies, into equal ranges that never interact. Each
     * range must have the same types of body in the same order. replicateSystem() builds such a System.
     */
    void setNumReplicas(int count);

    /** Get the number of body types. */
    int getNumBodyTypes() const { return static_cast<int>(types.size()); }
    /** Add a copy of a type, which shares its grids, and return its index. */
    int addBodyType(const BodyType& type);
    /** Get the body type with an index. */
    const BodyType& getBodyType(int index) const;
    /** Replace a type by a copy of another. */
    void setBodyType(int index, const BodyType& type);

    /** Get the number of bodies. */
    int getNumBodies() const { return static_cast<int>(bodies.size()); }
    /** Add a body and return its index. It needs at least three massive, non-collinear particles. */
    int addBody(const Body& body);
    /** Add a body whose particles are the frame of its type, and return its index. */
    int addBody(int type, const std::vector<int>& particles);
    /**
     * Append four frame particles per body to a System, add the bodies, and return the index of the first.
     *
     * @param constrained  also add six constraints per body, which built-in integrators need and the rigid
     *                     ones do not. OpenMM's set-up time for them is quadratic in the bodies.
     * @param attached     the body-frame coordinates (nm) of massless particles to add after each frame. They
     *                     move with the body and pass their forces to it. With `constrained`, they are
     *                     virtual sites.
     */
    int addFrameBodies(OpenMM::System& system, int type, int count, bool constrained = false,
                       const std::vector<Vec3>& attached = std::vector<Vec3>());
    /** Get the body with an index. Its coordinates are in nm. */
    const Body& getBodyParameters(int index) const;
    /** Replace the body with an index. Its coordinates are in nm. */
    void setBodyParameters(int index, const Body& body);

    /** Get the number of fixed potentials. */
    int getNumFixedPotentials() const { return static_cast<int>(fixedPotentials.size()); }
    /** Add a fixed potential and return its index. Potentials with the same key add up. */
    int addFixedPotential(const FixedPotential& potential);
    /** Get the fixed potential with an index. */
    const FixedPotential& getFixedPotentialParameters(int index) const;
    /** Replace the fixed potential with an index. */
    void setFixedPotentialParameters(int index, const FixedPotential& potential);

    /** Get the number of particle sets. */
    int getNumParticleSets() const { return static_cast<int>(particleSets.size()); }
    /** Add a set of particles and return its index. A particle may be in several sets. */
    int addParticleSet(const ParticleSet& set);
    /** Get the particle set with an index. */
    const ParticleSet& getParticleSetParameters(int index) const;
    /** Replace the particle set with an index. */
    void setParticleSetParameters(int index, const ParticleSet& set);

    /** Get the number of entries that give particles their diffusion coefficients. */
    int getNumParticleDiffusions() const { return static_cast<int>(particleDiffusions.size()); }
    /**
     * Add diffusion coefficients (nm^2/ps) of free particles for the rigid integrators. Returns the index.
     */
    int addParticleDiffusion(const ParticleDiffusion& diffusion);
    /** Get the diffusion entry with an index. Its coefficients are in nm^2/ps. */
    const ParticleDiffusion& getParticleDiffusionParameters(int index) const;
    /** Replace the diffusion entry with an index. Its coefficients are in nm^2/ps. */
    void setParticleDiffusionParameters(int index, const ParticleDiffusion& diffusion);

    /** Get the number of entries that give particles their friction. */
    int getNumParticleFrictions() const { return static_cast<int>(particleFrictions.size()); }
    /** Add friction rates (1/ps) of free particles for the rigid integrators. Returns the index. */
    int addParticleFriction(const ParticleFriction& friction);
    /** Get the friction entry with an index. Its rates are in 1/ps. */
    const ParticleFriction& getParticleFrictionParameters(int index) const;
    /** Replace the friction entry with an index. Its rates are in 1/ps. */
    void setParticleFrictionParameters(int index, const ParticleFriction& friction);

    /** Get the number of pairs of bodies that do not interact. */
    int getNumBodyExclusions() const { return static_cast<int>(bodyExclusions.size()); }
    /** Exclude the interaction of two bodies, and return the exclusion's index. */
    int addBodyExclusion(int body1, int body2);
    /** Get the two bodies of an exclusion. */
    std::pair<int, int> getBodyExclusionParameters(int index) const;
    /** Set the two bodies of an exclusion. */
    void setBodyExclusionParameters(int index, int body1, int body2);

    /** Get the number of pairs of a body and a particle that do not interact. */
    int getNumParticleExclusions() const { return static_cast<int>(particleExclusions.size()); }
    /** Exclude a particle from a body's potentials, and return the exclusion's index. */
    int addParticleExclusion(int body, int particle);
    /** Get the body and the particle of an exclusion. */
    std::pair<int, int> getParticleExclusionParameters(int index) const;
    /** Set the body and the particle of an exclusion. */
    void setParticleExclusionParameters(int index, int body, int particle);

    /** Get the number of global parameters. */
    int getNumGlobalParameters() const { return static_cast<int>(globalParameters.size()); }
    /** Add a parameter of the Context, for expressions and for scaling keys, and return its index. */
    int addGlobalParameter(const std::string& name, double defaultValue);
    /** Get the name of a global parameter. */
    const std::string& getGlobalParameterName(int index) const;
    /** Get the value that a global parameter has in a new Context. */
    double getGlobalParameterDefaultValue(int index) const;
    /** Set the value that a global parameter has in a new Context. */
    void setGlobalParameterDefaultValue(int index, double defaultValue);

    /** Get the global parameter that multiplies all energy under a key, or an empty name for none. */
    std::string getKeyScale(const std::string& key) const;
    /** Multiply all energy under a key by a global parameter. An empty name removes the scale. */
    void setKeyScale(const std::string& key, const std::string& parameter);
    /** Get the settings that apply to a key, including those that it takes from the force. */
    Interaction getInteraction(const std::string& key) const;
    /** Give a key its own pair rule, interpolation and scale. */
    void setInteraction(const std::string& key, const Interaction& interaction);
    /** Get whether setInteraction() was called for a key. */
    bool hasInteraction(const std::string& key) const { return keyMethods.contains(key); }
    /** Get the keys that were given to setInteraction() or have a scale, in sorted order. */
    std::vector<std::string> getInteractionKeys() const;

    /** Get the number of global parameters whose energy derivatives are computed. */
    int getNumEnergyParameterDerivatives() const { return static_cast<int>(derivativeNames.size()); }
    /** Make States report the derivative of the energy with respect to a global parameter. */
    void addEnergyParameterDerivative(const std::string& name);
    /** Get the name of a global parameter whose energy derivative is computed. */
    const std::string& getEnergyParameterDerivativeName(int index) const;

    /** Get this force's energy in a Context, in kJ/mol, by key. */
    std::map<std::string, double> getEnergyByKey(OpenMM::Context& context) const;
    /**
     * Get each body's share of this force's energy in a Context, in kJ/mol: half of its body-body terms, and
     * all of its body-fixed and particle-body terms.
     */
    std::vector<double> getEnergyByBody(OpenMM::Context& context) const;

    /**
     * Copy this force's settings to a Context. Everything may change except the number of bodies, which
     * particles make up each, the force groups, and the lists of global parameters and derivatives. If the
     * new settings are rejected, the Context keeps the old ones.
     */
    void updateParametersInContext(OpenMM::Context& context);

protected:
    OpenMM::ForceImpl* createImpl() const override;

private:
    void validateBody(int index, const Body& body) const;
    void validateFixedPotential(int index, const FixedPotential& potential) const;
    void validateBodyCapacity(int count) const;
    bool hasGlobalParameter(const std::string& name) const;

    Interpolation interpolation = Cubic;
    PairRule pairRule = Symmetric;
    bool periodic = false;
    int gridGridGroup = -1;
    int numReplicas = 1;
    std::vector<BodyType> types;
    std::vector<Body> bodies;
    std::vector<FixedPotential> fixedPotentials;
    std::vector<ParticleSet> particleSets;
    std::vector<ParticleDiffusion> particleDiffusions;
    std::vector<ParticleFriction> particleFrictions;
    std::vector<std::pair<int, int>> bodyExclusions, particleExclusions;
    std::vector<std::pair<std::string, double>> globalParameters;
    std::map<std::string, std::string> keyScales;
    std::map<std::string, std::pair<PairRule, Interpolation>> keyMethods;
    std::vector<std::string> derivativeNames;
};

/** How the energy under one key is evaluated. */
struct Interaction {
    GridBodyForce::PairRule pairRule = GridBodyForce::Symmetric;
    GridBodyForce::Interpolation interpolation = GridBodyForce::Cubic;
    /** The global parameter that multiplies the energy, or an empty string for none. */
    std::string scaleParameter{};
};

} // namespace GridBodyPlugin
