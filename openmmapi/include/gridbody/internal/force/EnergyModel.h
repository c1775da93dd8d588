#pragma once

#include "gridbody/GridBodyForce.h"
#include "gridbody/internal/FarFieldFunction.h"
#include "gridbody/internal/force/ParticleExpression.h"
#include <set>

namespace GridBodyPlugin {

/**
 * The key of far fields, and of a built type's electrostatics. A type with a solvent may have finer
 * potentials under "charge/1", "charge/2" and so on, which correct that potential near the body. Sites and
 * particles with this key also sample those.
 */
constexpr std::string_view ChargeKey = "charge";

/** List the keys of a force's types and fixed potentials. */
std::set<std::string> listKeysOfBodiesAndFields(const GridBodyForce& force);

/** Throw if a key is used by one side of an interaction only, which is usually a misspelling. */
void validateKeys(const GridBodyForce& force);

/**
 * The energy of a GridBodyForce as a function of body poses and particle positions: validated, immutable, and
 * with keys converted to indices. It is the only model data of a pose evaluator.
 */
struct EnergyModel {
    /** The bodies and particles that the model is evaluated for, over all replicas. */
    struct Population {
        std::vector<int> bodyTypes{};
        int numParticles = 0;
        int numReplicas = 1;
        bool periodic = false;
    };
    struct Potential {
        Grid grid;
        /**
         * The potential is zero beyond this distance from the body's position. It is negative for a zero
         * grid.
         */
        double radius;
    };
    struct Type {
        BodyType definition;
        /**
         * By key index: the sites that sample other bodies, those that sample fixed potentials, and the
         * potentials. The pair rule also considers empty sets and zero potentials.
         */
        std::map<int, SiteSet> sites{}, fieldSites{};
        std::map<int, Potential> potentials{};
        /** The maxima over `sites` and `potentials`. */
        double siteRadius = -1, potentialRadius = -1;
        /** The sources of the type's far field or, without one, the sites that sample those of others. */
        SiteSet farSites{{}, {}};
        /** The cutoff of the type's far field, or 0 without one. */
        double farCutoff = 0;
        int numBodies = 0;

        bool hasFarField() const { return farCutoff > 0; }
        /** Get the distance from the body's position at which its far field ends, or -1 without one. */
        double getFarFieldRadius() const { return hasFarField() ? farSites.getRadius() + farCutoff : -1; }
    };
    /** The translations that may bring a nearest image within a cutoff, in a box or in open space. */
    struct Images {
        /** The first is zero, which stands for the nearest image. Exclusions apply to that one only. */
        std::vector<Vector3d> shifts{Vector3d::Zero()};
        /** The number of leading shifts that each term needs. */
        int bodyCount = 1, particleCount = 1, farFieldCount = 1;
    };
    struct Fixed {
        FixedPotential definition;
        int key;

        bool actsOnParticles() const { return definition.types.empty(); }
        bool actsOnType(int type) const;
    };
    struct Set {
        ParticleSet definition;
        int key;
        std::optional<ParticleExpression> expression;
    };

    /** @param previous  the model that this one replaces, whose site sets and radii are reused */
    EnergyModel(const GridBodyForce& force, Population population, const EnergyModel* previous = nullptr);

    int getNumBodies() const { return static_cast<int>(bodyTypes.size()); }
    const Type& getTypeOfBody(int body) const { return types[bodyTypes[body]]; }
    /** Get the user-visible key: ChargeKey for its internal parts, and otherwise the key itself. */
    std::string getBaseKey(const std::string& key) const;
    /** Get the number of nodes along each axis that a sample under a key reads. */
    int getStencilWidthOfKey(int key) const;
    /** Get the weight of body a's sites in body b's potential, for a key that has both. */
    double getPairWeight(int a, int b, int key) const;
    /** Get the weight of body a's far sites in the far field of body b, which must have one. */
    double getFarFieldWeight(int a, int b) const;
    /** Get the far-field function between two types. Pass one type twice for its effect on particles. */
    FarFieldFunction getFarFieldFunction(const Type& a, const Type& b) const {
        return {coulombConstant, screening, std::max(a.farCutoff, b.farCutoff)};
    }
    /** Get the first of the bodiesPerReplica bodies in the replica of a body. */
    int getReplicaStartOfBody(int body) const { return body - body % bodiesPerReplica; }
    /** Get the first of the bodiesPerReplica bodies in the replica of a particle. */
    int getReplicaStartOfParticle(int particle) const {
        return particle / particlesPerReplica * bodiesPerReplica;
    }
    bool excludesBody(int a, int b) const;
    /** Return whether a particle is excluded from a body's potentials, as the body's own particles are. */
    bool excludesParticle(int body, int particle) const;
    /** Compute the factor on each key's energy from the values of the global parameters. */
    std::vector<double> computeKeyScales(const std::map<std::string, double>& parameters) const;
    /** Throw if a periodic box is so small that too many images could interact. */
    void validateBox(const Matrix3& box) const;
    Images listImages(const Matrix3& box) const;

    std::vector<int> bodyTypes;
    bool periodic;
    int numReplicas, bodiesPerReplica, particlesPerReplica;
    std::vector<std::string> keys;
    /** The settings of each key, by key index. */
    std::vector<Interaction> interactions;
    std::map<std::string, double> globalDefaults;
    std::vector<std::string> derivativeNames;
    std::vector<Type> types;
    /** Potentials that are zero everywhere are omitted. */
    std::vector<Fixed> fixedPotentials;
    std::vector<Set> particleSets;
    /** The sorted pairs of excluded bodies, each in both orders. */
    std::vector<std::pair<int, int>> bodyExclusions;
    /** Sorted (particle, body) pairs, including every body's own particles. */
    std::vector<std::pair<int, int>> particleExclusions;
    /**
     * The largest distance at which these interact, or 0 if none do: the grids of two bodies, those of a body
     * and its own periodic image, a body and a particle, and the far fields of two bodies or images. The last
     * two may be infinite.
     */
    double bodyCutoff = 0, selfCutoff = 0, particleCutoff = 0, farFieldCutoff = 0;
    /** The index of ChargeKey if a type has a far field, and otherwise -1. */
    int farFieldKey = -1;

private:
    int internKey(const GridBodyForce& force, const std::string& key);
    Type createType(const GridBodyForce& force, const BodyType& definition, const EnergyModel* previous);
    void addChargeCorrections(const GridBodyForce& force);
    void addFarFields(const GridBodyForce& force);
    void addParticleSets(const GridBodyForce& force, int numParticles);
    void addExclusions(const GridBodyForce& force, int numParticles);
    void validateReplicas(int numParticles) const;
    void validateSolvents() const;
    void selectFarFieldConstants();
    void computeCutoffs();
    void computeFarFieldCutoffs();

    std::map<std::string, int> keyIndices;
    /** An expression need not vanish where the value does, so no part of these keys' potentials is culled. */
    std::set<std::string> expressionKeys;
    std::set<std::string> correctionKeys;
    bool hasFarFields = false;
    /** The constants that all far fields share. */
    double coulombConstant = 0, screening = 0;
    /** The largest of the cutoffs that involve grids. */
    double gridCutoff = 0;
    std::map<Grid, SiteSet> sitesOfDensities;
    /** The cached support radii, by grid and stencil width. */
    std::map<std::pair<Grid, int>, double> supportRadii;
};

} // namespace GridBodyPlugin
