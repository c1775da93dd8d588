#pragma once

#include "ProbeSorter.h"
#include "gridbody/internal/force/ForceKernels.h"

namespace GridBodyPlugin {

/**
 * Particles in the potentials of bodies and in fixed ones: particles.cc. A probe is one particle of one set.
 */
class ParticleTerm {
public:
    explicit ParticleTerm(const Device& device) : sorter(device), device(device) {}

    /** @param energyKeys  receives the key of each probe; these must be its last entries */
    void setModel(const EnergyModel& model, std::vector<bool> keyHasPotential, std::vector<int>& energyKeys);
    /** Follow OpenMM's reordering of particles. */
    void updateSlots();
    /** Generate the cases of the switch in addProbeTerm(): the code of each set's expression. */
    std::string generateExpressionCases(const EnergyModel& model) const;
    void createKernels(const DeviceProgram& program, const KernelBinder& bindSharedTables);
    /** Bind `ParticleForces`, the output for ParticleOutput::BySlot and ByProbe. */
    void bindForces(DeviceKernel& target);
    /** Required before output BySlot follows output ByProbe, because it writes only the slots of probes. */
    void clearForces() { device.cc.clearBuffer(forces); }
    void launch(const EvaluationRequest& request, ParticleOutput output, int firstHead,
                OpenMM::ArrayInterface& positions);

    /** Get the number of probes, including padding. */
    int getProbeCount() const { return getIntSize(entries); }
    /** Get the particle of a probe, or -1 for padding. */
    int getParticle(int probe) const { return entries[probe].particle; }
    /** Get the largest number of sets that contain one particle. */
    int getRankCount() const { return rankCount; }

    ProbeSorter sorter;

private:
    struct Entry {
        int particle, rank;
        double weight;
    };

    void uploadFieldLists(const EnergyModel& model, std::vector<bool>& keyHasPotential);

    const Device& device;
    std::vector<Entry> entries;
    int rankCount = 0, firstEnergy = 0;
    bool samplesBodies = false;
    OpenMM::ComputeArray probes, groupSets, sets, replicas, parameters, exclusions, fieldLists, forces;
    DeviceKernel kernel;
};

} // namespace GridBodyPlugin
