#include "ReferencePoseEvaluator.h"
#include "FarFieldSampler.h"
#include "ParticleEnergy.h"
#include <ranges>

namespace GridBodyPlugin {

namespace {

auto zipSites(const SiteSet& sites) {
    return std::views::zip(sites.getPositions(), sites.getWeights());
}

void addForce(PosedBody& body, const Vector3d& offsetLab, const Vector3d& force) {
    body.wrench.add({force, offsetLab.cross(force)});
}

/** Sample a potential of a body, with the gradient in the lab frame. */
template <class Sampler>
Sample sampleBody(const PosedBody& body, const Sampler& potential, const Vector3d& offsetLab) {
    const Sample local = potential(body.rotation.transpose() * offsetLab);
    return {local.value, body.rotation * local.gradient, local.isInterior};
}

/** One evaluation of the force. */
class Evaluation {
public:
    Evaluation(const EnergyModel& model, ForceAccumulator& accumulator)
        : model(model), accumulator(accumulator) {}

    void addTerms(const EvaluationRequest& request) {
        const bool hasPairs = std::max({model.bodyCutoff, model.selfCutoff, model.farFieldCutoff}) > 0;
        for (int a = 0; request.siteTerms && a < model.getNumBodies(); a++) {
            for (int b = 0; b < model.bodiesPerReplica && hasPairs; b++)
                addPair(a, model.getReplicaStartOfBody(a) + b);
            addBodyFixed(a);
        }
        for (size_t set = 0; request.particleTerms && set < model.particleSets.size(); set++)
            addParticles(model.particleSets[set]);
    }

private:
    /** Add the sites of body a in the potentials of all images of body b. */
    void addPair(int a, int b) {
        const Vector3d nearest =
            accumulator.findNearestImage(accumulator.bodies[a].position - accumulator.bodies[b].position);
        const std::vector<Vector3d>& shifts = accumulator.images.shifts;
        for (size_t image = model.excludesBody(a, b) ? 1 : 0; image < shifts.size(); image++) {
            addGrids(a, b, nearest + shifts[image]);
            addFarField(a, b, nearest + shifts[image]);
        }
    }

    void addGrids(int a, int b, const Vector3d& separation) {
        if (separation.norm() > std::max(model.bodyCutoff, model.selfCutoff))
            return;
        const auto& potentials = model.getTypeOfBody(b).potentials;
        for (const auto& [key, sites] : model.getTypeOfBody(a).sites) {
            const auto potential = potentials.find(key);
            if (potential != potentials.end() &&
                separation.norm() <= sites.getRadius() + potential->second.radius)
                addSites({a, b, separation, key, model.getPairWeight(a, b, key)}, sites,
                         GridSampler(potential->second.grid, model.interactions[key].interpolation));
        }
    }

    void addFarField(int a, int b, const Vector3d& separation) {
        const EnergyModel::Type& first = model.getTypeOfBody(a);
        const EnergyModel::Type& second = model.getTypeOfBody(b);
        if (second.hasFarField() && separation.norm() <= model.farFieldCutoff)
            addSites({a, b, separation, model.farFieldKey, model.getFarFieldWeight(a, b)}, first.farSites,
                     FarFieldSampler(second, model.getFarFieldFunction(first, second)));
    }

    /** One direction of a pair under one key. */
    struct PairTerm {
        int siteBody, potentialBody;
        Vector3d separation;
        int key;
        double weight;
    };

    template <class Sampler>
    void addSites(const PairTerm& term, const SiteSet& sites, const Sampler& sampler) {
        if (term.weight == 0)
            return;
        PosedBody& first = accumulator.bodies[term.siteBody];
        PosedBody& second = accumulator.bodies[term.potentialBody];
        const double scale = accumulator.scales[term.key];
        for (const auto& [position, amount] : zipSites(sites)) {
            const Vector3d offset = first.rotation * toEigen(position);
            const Sample sample = sampleBody(second, sampler, term.separation + offset);
            const Vector3d force = -scale * term.weight * amount * sample.gradient;
            const double energy = term.weight * amount * sample.value;
            accumulator.keyEnergies[term.key] += energy;
            first.energy += scale * energy / 2;
            second.energy += scale * energy / 2;
            addForce(first, offset, force);
            addForce(second, term.separation + offset, -force);
        }
    }

    void addBodyFixed(int index) {
        PosedBody& body = accumulator.bodies[index];
        for (const EnergyModel::Fixed& fixed : model.fixedPotentials) {
            const auto sites = body.type->fieldSites.find(fixed.key);
            if (sites == body.type->fieldSites.end() || !fixed.actsOnType(model.bodyTypes[index]))
                continue;
            const double scale = accumulator.scales[fixed.key];
            const FieldSampler field(fixed.definition, model.interactions[fixed.key].interpolation,
                                     accumulator.box);
            for (const auto& [position, amount] : zipSites(sites->second)) {
                const Vector3d offset = body.rotation * toEigen(position);
                const Sample sample = field(body.position + offset);
                accumulator.keyEnergies[fixed.key] += amount * sample.value;
                body.energy += scale * amount * sample.value;
                addForce(body, offset, -scale * amount * sample.gradient);
            }
        }
    }

    void addParticles(const EnergyModel::Set& set) {
        std::vector<FieldSampler> fields;
        for (const EnergyModel::Fixed& fixed : model.fixedPotentials)
            if (fixed.key == set.key && fixed.actsOnParticles())
                fields.emplace_back(fixed.definition, model.interactions[set.key].interpolation,
                                    accumulator.box);
        struct Source {
            /** The body's index within a replica. */
            int body;
            double radius;
            GridSampler grid;
            std::optional<FarFieldSampler> farField;

            Sample operator()(const Vector3d& point) const {
                return farField ? farField->addTo(grid(point), point) : grid(point);
            }
        };
        std::vector<Source> sources;
        for (int b = 0; b < model.bodiesPerReplica; b++) {
            const EnergyModel::Type& type = model.getTypeOfBody(b);
            const auto found = type.potentials.find(set.key);
            if (found == type.potentials.end())
                continue;
            Source& source = sources.emplace_back(
                b, found->second.radius,
                GridSampler(found->second.grid, model.interactions[set.key].interpolation));
            if (set.key == model.farFieldKey && type.hasFarField()) {
                source.farField.emplace(type, model.getFarFieldFunction(type, type));
                source.radius = std::max(source.radius, type.getFarFieldRadius());
            }
        }

        ParticleEnergy particleEnergy(set, accumulator.parameters);
        const double scale = accumulator.scales[set.key];
        for (size_t i = 0; i < set.definition.particles.size(); i++) {
            const int particle = set.definition.particles[i];
            const Vector3d position = toEigen(accumulator.particles.positions[particle]);
            particleEnergy.selectParticle(i);
            Sample total;
            const auto add = [&](const Sample& sample) {
                const Sample term = particleEnergy(sample);
                total.value += term.value;
                total.gradient += scale * term.gradient;
                return Sample{scale * term.value, scale * term.gradient};
            };
            for (const FieldSampler& field : fields)
                add(field(position));
            for (const Source& source : sources) {
                const int index = model.getReplicaStartOfParticle(particle) + source.body;
                PosedBody& body = accumulator.bodies[index];
                const Vector3d nearest = accumulator.findNearestImage(position - body.position);
                for (int image = 0; image < accumulator.images.particleCount; image++) {
                    const Vector3d offset = nearest + accumulator.images.shifts[image];
                    if (offset.norm() > source.radius ||
                        (image == 0 && model.excludesParticle(index, particle)))
                        continue;
                    const Sample term = add(sampleBody(body, source, offset));
                    addForce(body, offset, term.gradient);
                    body.energy += term.value;
                }
            }
            if (!accumulator.addParticleTerm(particle, total))
                throwException(describeOverflow("Particle", particle));
            accumulator.keyEnergies[set.key] += total.value;
        }
        accumulator.addDerivatives(particleEnergy.derivatives, scale);
    }

    const EnergyModel& model;
    ForceAccumulator& accumulator;
};

} // namespace

void ReferencePoseEvaluator::addTerms(ForceAccumulator& accumulator, const EvaluationRequest& request) const {
    Evaluation(*model, accumulator).addTerms(request);
}

} // namespace GridBodyPlugin
