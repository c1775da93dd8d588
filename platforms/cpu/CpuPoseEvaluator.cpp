#include "CpuPoseEvaluator.h"
#include "CpuBins.h"
#include "FarFieldSampler.h"
#include "ParticleEnergy.h"

namespace GridBodyPlugin {

namespace {

constexpr size_t ParticlesPerRange = 1024;

/** The contribution of one work range to the ForceAccumulator. */
struct PartialSum {
    struct BodyTerm {
        int body;
        Wrench wrench;
        double energy;
    };

    std::vector<BodyTerm> bodyTerms;
    /** The unscaled energies, with their key indices. */
    std::vector<std::pair<int, double>> keyEnergies;
    std::vector<double> derivatives;
    int overflowParticle = -1;
};

/** One evaluation of the force. */
class Evaluation {
public:
    Evaluation(const CpuModel& prepared, const VectorKernels& kernels, OpenMM::ThreadPool& threads,
               ForceAccumulator& accumulator)
        : prepared(prepared), model(*prepared.force), kernels(kernels), threads(threads),
          accumulator(accumulator) {
        for (const FixedGrid& field : prepared.terms.fields)
            fieldCells.emplace_back(field, accumulator.box);
    }

    void addTerms(const EvaluationRequest& request) {
        const size_t numBodies = model.getNumBodies();
        std::vector<Vector3d> positions(numBodies);
        std::ranges::transform(accumulator.bodies, positions.begin(),
                               [](const PosedBody& body) { return body.position; });

        if (request.siteTerms && prepared.bodyCost > 0) {
            const auto& fixedTerms = request.byKey || prepared.terms.merged.empty() ? prepared.terms.separate
                                                                                    : prepared.terms.merged;
            const CpuBins bins(model, prepared.search, accumulator.box, prepared.search.bodyCutoff, positions,
                               numBodies);
            std::optional<CpuBins> farBins;
            if (model.farFieldCutoff > 0)
                farBins.emplace(model, prepared.search, accumulator.box, prepared.search.farFieldCutoff,
                                positions, numBodies);
            runAndReduce(numBodies, 1, prepared.bodyCost,
                         [&](size_t body, size_t /*end*/, PartialSum& partial) {
                             const auto a = static_cast<int>(body);
                             addBodyBody(a, &bins, partial);
                             if (farBins)
                                 addFarField(a, &*farBins, partial);
                             for (const FixedTerms::Term& term : fixedTerms[model.bodyTypes[a]])
                                 addBodyFixed(a, term, partial);
                         });
        }
        if (request.particleTerms && !model.particleSets.empty()) {
            const CpuBins bins(model, prepared.search, accumulator.box, prepared.search.particleCutoff,
                               positions, accumulator.particles.positions.size());
            for (const EnergyModel::Set& set : model.particleSets)
                runAndReduce(set.definition.particles.size(), ParticlesPerRange, 0.1,
                             [&](size_t first, size_t end, PartialSum& partial) {
                                 addParticles(set, first, end, bins, partial);
                             });
        }
    }

    /** Add the wrenches between all bodies on the calling thread, without a search. */
    void addPairTerms() {
        thread_local PartialSum partial;
        partial.bodyTerms.clear();
        partial.keyEnergies.clear();
        for (int a = 0; a < model.getNumBodies(); a++) {
            addBodyBody(a, nullptr, partial);
            if (model.farFieldCutoff > 0)
                addFarField(a, nullptr, partial);
        }
        for (const PartialSum::BodyTerm& term : partial.bodyTerms)
            accumulator.bodies[term.body].wrench.add(term.wrench);
    }

private:
    /** Distribute work among the threads, and sum the results in a fixed order. */
    template <class Work>
    void runAndReduce(size_t count, size_t grain, double microseconds, Work work) {
        std::vector<PartialSum> partials((count + grain - 1) / grain);
        runInParallel(&threads, count, grain, microseconds,
                      [&](size_t first, size_t end) { work(first, end, partials[first / grain]); });
        for (const PartialSum& partial : partials) {
            if (partial.overflowParticle >= 0)
                throwException(describeOverflow("Particle", partial.overflowParticle));
            for (const auto& [body, wrench, energy] : partial.bodyTerms) {
                accumulator.bodies[body].wrench.add(wrench);
                accumulator.bodies[body].energy += energy;
            }
            for (const auto& [key, energy] : partial.keyEnergies)
                accumulator.keyEnergies[key] += energy;
            accumulator.addDerivatives(partial.derivatives, 1);
        }
    }

    /**
     * List the tiles that may overlap a potential. `toCells` maps the sites' frame to its cell coordinates.
     */
    static void listTiles(const CpuSites& sites, const CpuPotential& potential,
                          const Eigen::Matrix<float, 3, 4, Eigen::RowMajor>& toCells,
                          std::vector<int>& list) {
        const Eigen::Matrix3f linear = toCells.leftCols<3>();
        const auto mayTouch = [&](const CpuSites::Sphere& sphere) {
            return potential.mayTouch(linear * sphere.center + toCells.col(3), sphere.radius);
        };
        list.clear();
        for (int cluster = 0; cluster < std::ssize(sites.clusterSpheres); cluster++)
            if (mayTouch(sites.clusterSpheres[cluster]))
                for (int i = 0; i < CpuSites::TilesPerCluster; i++)
                    if (const int tile = cluster * CpuSites::TilesPerCluster + i;
                        mayTouch(sites.tileSpheres[tile]))
                        list.push_back(tile);
    }

    /**
     * Compute the lab-frame wrench and the energy of sites in a potential with Zero boundaries.
     *
     * @param rotation, offset  the transformation from the sites' frame to that of the potential
     */
    std::pair<Wrench, double> sumSites(const PosedBody& body, const CpuSites& sites,
                                       const CpuPotential& potential, const Matrix3d& rotation,
                                       const Vector3d& offset) const {
        Eigen::Matrix<float, 3, 4, Eigen::RowMajor> toCells;
        toCells << (potential.layout.toCells * rotation).cast<float>(),
            potential.toCellCoordinates(offset).cast<float>();
        thread_local std::vector<int> list;
        listTiles(sites, potential, toCells, list);
        if (list.empty())
            return {{}, 0};
        return toLabFrame(body, kernels.sumTiles(potential.view, toCells.data(), sites.tiles.data(),
                                                 list.data(), static_cast<int>(list.size())));
    }

    static std::pair<Wrench, double> toLabFrame(const PosedBody& body, const NodeSums& sums) {
        return {{body.rotation * Eigen::Vector3f(sums.force).cast<double>(),
                 body.rotation * Eigen::Vector3f(sums.torque).cast<double>()},
                sums.energy};
    }

    /** Call `visit(b)` for each body with a potential that may be near body a, including a itself. */
    template <class Visit>
    void forEachCandidate(int a, const CpuBins* bins, Visit visit) const {
        if (bins != nullptr && !prepared.search.isOversizedType[model.bodyTypes[a]])
            bins->forEachNear(accumulator.bodies[a].position, model.getReplicaStartOfBody(a), visit);
        else
            for (int b = 0; b < model.bodiesPerReplica; b++)
                visit(model.getReplicaStartOfBody(a) + b);
    }

    /**
     * Add a term between body a and each image of body b within a cutoff, and its reaction.
     * `computeTerm(separation)` returns the wrench on a and half of the energy.
     */
    template <class ComputeTerm>
    void addImages(int a, int b, int imageCount, double cutoff, PartialSum& partial,
                   ComputeTerm computeTerm) const {
        const Vector3d nearest =
            accumulator.findNearestImage(accumulator.bodies[a].position - accumulator.bodies[b].position);
        PartialSum::BodyTerm action{a, {}, 0};
        PartialSum::BodyTerm reaction{b, {}, 0};
        bool isInRange = false;
        for (int image = 0; image < imageCount; image++) {
            const Vector3d separation = nearest + accumulator.images.shifts[image];
            if (separation.squaredNorm() > cutoff * cutoff || (image == 0 && model.excludesBody(a, b)))
                continue;
            const auto [wrench, energy] = computeTerm(separation);
            action.wrench.add(wrench);
            reaction.wrench.add({wrench.force, wrench.torque + separation.cross(wrench.force)}, -1);
            reaction.energy = action.energy += energy;
            isInRange = true;
        }
        if (isInRange)
            partial.bodyTerms.insert(partial.bodyTerms.end(), {action, reaction});
    }

    /** Sum the sites of body a in the grids of one image of body b, as addImages() expects. */
    std::pair<Wrench, double> sumGrids(int a, int b, const Vector3d& separation, PartialSum& partial) const {
        const PosedBody& first = accumulator.bodies[a];
        const PosedBody& second = accumulator.bodies[b];
        const Matrix3d toSecond = second.rotation.transpose();
        const double distance = separation.norm();
        std::pair<Wrench, double> sum{{}, 0};
        for (const auto& [key, sites] : first.type->sites) {
            const CpuPotential* potential = prepared.potentialsOfTypes[model.bodyTypes[b]][key];
            if (potential == nullptr)
                continue;
            const double weight = model.getPairWeight(a, b, key);
            if (weight == 0 || distance > sites.getRadius() + second.type->potentials.at(key).radius)
                continue;
            const auto [wrench, energy] = sumSites(first, *prepared.siteSets.at(sites), *potential,
                                                   toSecond * first.rotation, toSecond * separation);
            sum.first.add(wrench, weight * accumulator.scales[key]);
            sum.second += weight * accumulator.scales[key] * energy / 2;
            partial.keyEnergies.emplace_back(key, weight * energy);
        }
        return sum;
    }

    void addBodyBody(int a, const CpuBins* bins, PartialSum& partial) const {
        const double siteRadius = model.getTypeOfBody(a).siteRadius;
        if (prepared.search.bodyCutoff == 0 || siteRadius < 0)
            return;
        forEachCandidate(a, bins, [&](int b) {
            if (!prepared.search.onlyLaterBodiesAct || b >= a)
                addImages(a, b, accumulator.images.bodyCount,
                          siteRadius + model.getTypeOfBody(b).potentialRadius, partial,
                          [&](const Vector3d& separation) { return sumGrids(a, b, separation, partial); });
        });
    }

    void addFarField(int a, const CpuBins* bins, PartialSum& partial) const {
        const PosedBody& first = accumulator.bodies[a];
        const SiteSet& sites = first.type->farSites;
        if (sites.getNumSites() == 0)
            return;
        const Batch* tiles = prepared.siteSets.at(sites)->tiles.data();
        const double scale = accumulator.scales[model.farFieldKey];
        double keyEnergy = 0;
        forEachCandidate(a, bins, [&](int b) {
            const PosedBody& second = accumulator.bodies[b];
            // Between two far fields the directions are equal, so one is evaluated for both.
            if (!second.type->hasFarField() || (first.type->hasFarField() && b < a))
                return;
            const SiteSet& sources = second.type->farSites;
            const FarFieldFunction function = model.getFarFieldFunction(*first.type, *second.type);
            const auto computeTerm = [&](const Vector3d& separation) {
                const double weight =
                    model.getFarFieldWeight(a, b) * (first.type->hasFarField() && a != b ? 2 : 1);
                Eigen::Matrix<float, 3, 4, Eigen::RowMajor> toSites;
                toSites << (first.rotation.transpose() * second.rotation).cast<float>(),
                    (first.rotation.transpose() * -separation).cast<float>();
                const FloatFarField field{prepared.siteSets.at(sources)->tiles.data(),
                                          sources.getNumSites(),
                                          static_cast<float>(weight * function.coulombConstant),
                                          static_cast<float>(function.screening),
                                          static_cast<float>(1 / function.cutoff),
                                          static_cast<float>(FarField::CoreRadius),
                                          static_cast<float>(FarField::SwitchStart)};
                const auto [wrench, energy] =
                    toLabFrame(first, kernels.sumFarField(field, toSites.data(), tiles, sites.getNumSites()));
                keyEnergy += energy;
                return std::pair(Wrench{scale * wrench.force, scale * wrench.torque}, scale * energy / 2);
            };
            addImages(a, b, accumulator.images.farFieldCount,
                      sites.getRadius() + sources.getRadius() + function.cutoff, partial, computeTerm);
        });
        partial.keyEnergies.emplace_back(model.farFieldKey, keyEnergy);
    }

    void addBodyFixed(int index, const FixedTerms::Term& term, PartialSum& partial) const {
        const PosedBody& body = accumulator.bodies[index];
        const CpuSites& sites = *prepared.siteSets.at(term.sites);
        const CpuPotential& potential = *prepared.potentialsOfFields[term.field];
        const FieldCell& cell = fieldCells[term.field];
        std::pair<Wrench, double> sum{{}, 0};
        if (potential.hasZeroBoundaries() && cell.containsSphere(body.position, term.sites.getRadius()))
            sum = sumSites(body, sites, potential, body.rotation, cell.findImage(body.position));
        else {
            // The periodic image and the boundary conditions are resolved for each site.
            SampleQueue queue;
            std::array<Vector3d, BatchSize> arms;
            for (const Batch& tile : sites.tiles) {
                for (int i = 0; i < BatchSize; i++) {
                    arms[i] = body.rotation * Vector3d(tile.x[i], tile.y[i], tile.z[i]);
                    queue.add(potential.toCellCoordinates(cell.findImage(body.position + arms[i])));
                }
                queue.drain(kernels, potential, [&](size_t i, const Sample& sample) {
                    sum.first.add({sample.gradient, arms[i].cross(sample.gradient)}, -tile.w[i]);
                    sum.second += tile.w[i] * sample.value;
                });
            }
        }
        const double scale = prepared.terms.fields[term.field].scale;
        partial.keyEnergies.emplace_back(term.key, scale * sum.second);
        PartialSum::BodyTerm& result = partial.bodyTerms.emplace_back(
            PartialSum::BodyTerm{index, {}, scale * accumulator.scales[term.key] * sum.second});
        result.wrench.add(sum.first, scale * accumulator.scales[term.key]);
    }

    /** A particle that is inside a body's potential. */
    struct Hit {
        size_t index;
        int body;
        Vector3d arm;
    };
    struct Hits {
        /** The queue holds the points of `inGrid`. The others are in the far field only. */
        std::vector<Hit> inGrid, beyondGrid;
        SampleQueue queue;
    };

    /** Find the particles that are inside body potentials, grouped by body type. */
    std::map<int, Hits> findHits(const EnergyModel::Set& set, size_t first, size_t end,
                                 const CpuBins& bins) const {
        std::map<int, Hits> hits;
        for (size_t i = first; model.particleCutoff > 0 && i < end; i++) {
            const int particle = set.definition.particles[i];
            const Vector3d position = toEigen(accumulator.particles.positions[particle]);
            if (!position.allFinite())
                continue;
            bins.forEachNear(position, model.getReplicaStartOfParticle(particle), [&](int b) {
                const PosedBody& body = accumulator.bodies[b];
                const CpuPotential* potential = prepared.potentialsOfTypes[model.bodyTypes[b]][set.key];
                const double farRadius = set.key == model.farFieldKey ? body.type->getFarFieldRadius() : -1;
                const double radius =
                    std::max(potential != nullptr ? body.type->potentialRadius : -1, farRadius);
                if (radius < 0)
                    return;
                const Vector3d nearest = accumulator.findNearestImage(position - body.position);
                for (int image = 0; image < accumulator.images.particleCount; image++) {
                    const Vector3d arm = nearest + accumulator.images.shifts[image];
                    if (arm.squaredNorm() > radius * radius)
                        continue;
                    Vector3d cell;
                    bool isInGrid = false;
                    if (potential != nullptr) {
                        cell = potential->toCellCoordinates(body.rotation.transpose() * arm);
                        isInGrid = set.expression && arm.norm() > farRadius
                                       ? potential->isInterior(cell)
                                       : potential->mayTouch(cell.cast<float>(), 0);
                    }
                    if ((!isInGrid && (farRadius < 0 || arm.norm() > farRadius)) ||
                        (image == 0 && model.excludesParticle(b, particle)))
                        continue;
                    Hits& typeHits = hits[model.bodyTypes[b]];
                    (isInGrid ? typeHits.inGrid : typeHits.beyondGrid).push_back({i, b, arm});
                    if (isInGrid)
                        typeHits.queue.add(cell);
                }
            });
        }
        return hits;
    }

    void addParticles(const EnergyModel::Set& set, size_t first, size_t end, const CpuBins& bins,
                      PartialSum& partial) {
        const std::vector<int>& particles = set.definition.particles;
        const double scale = accumulator.scales[set.key];
        ParticleEnergy particleEnergy(set, accumulator.parameters);
        std::vector<Sample> totals(end - first);
        const auto add = [&](size_t i, const Sample& sample) {
            particleEnergy.selectParticle(i);
            const Sample term = particleEnergy(sample);
            totals[i - first].value += term.value;
            totals[i - first].gradient += scale * term.gradient;
            return Sample{scale * term.value, scale * term.gradient};
        };

        SampleQueue queue;
        std::vector<char> isIncluded(end - first);
        for (size_t index = 0; index < model.fixedPotentials.size(); index++) {
            const EnergyModel::Fixed& fixed = model.fixedPotentials[index];
            if (fixed.key != set.key || !fixed.actsOnParticles())
                continue;
            const CpuPotential& potential = *prepared.potentialsOfFields[index];
            for (size_t i = first; i < end; i++) {
                const Vector3d cell = potential.toCellCoordinates(
                    fieldCells[index].findImage(toEigen(accumulator.particles.positions[particles[i]])));
                isIncluded[i - first] = static_cast<char>(!set.expression || potential.isInterior(cell));
                queue.add(cell);
            }
            queue.drain(
                kernels, potential, [&, factor = fixed.definition.scale](size_t i, const Sample& sample) {
                    add(first + i, {factor * sample.value, factor * sample.gradient, isIncluded[i] != 0});
                });
        }
        const auto addHit = [&](const Hit& hit, Sample local) {
            const PosedBody& body = accumulator.bodies[hit.body];
            if (set.key == model.farFieldKey && body.type->hasFarField())
                local = FarFieldSampler(*body.type, model.getFarFieldFunction(*body.type, *body.type))
                            .addTo(local, body.rotation.transpose() * hit.arm);
            const Sample term = add(hit.index, {local.value, body.rotation * local.gradient, true});
            partial.bodyTerms.push_back(
                {hit.body, {term.gradient, hit.arm.cross(term.gradient)}, term.value});
        };
        for (auto& [type, hits] : findHits(set, first, end, bins)) {
            if (!hits.inGrid.empty())
                hits.queue.drain(kernels, *prepared.potentialsOfTypes[type][set.key],
                                 [&](size_t i, const Sample& local) { addHit(hits.inGrid[i], local); });
            for (const Hit& hit : hits.beyondGrid)
                addHit(hit, {});
        }

        double energy = 0;
        for (size_t i = first; i < end; i++) {
            if (!accumulator.addParticleTerm(particles[i], totals[i - first]) && partial.overflowParticle < 0)
                partial.overflowParticle = particles[i];
            energy += totals[i - first].value;
        }
        partial.keyEnergies.emplace_back(set.key, energy);
        for (const double derivative : particleEnergy.derivatives)
            partial.derivatives.push_back(scale * derivative);
    }

    const CpuModel& prepared;
    const EnergyModel& model;
    const VectorKernels& kernels;
    OpenMM::ThreadPool& threads;
    ForceAccumulator& accumulator;
    std::vector<FieldCell> fieldCells;
};

} // namespace

CpuModel::CpuModel(std::shared_ptr<const EnergyModel> forceModel, const CpuModel* previous)
    : force(std::move(forceModel)), terms(*force), search(*force) {
    const auto addSites = [&](const SiteSet& siteSet, int bodyCount) {
        std::shared_ptr<const CpuSites>& sites = siteSets[siteSet];
        if (!sites)
            sites = previous != nullptr && previous->siteSets.contains(siteSet)
                        ? previous->siteSets.at(siteSet)
                        : std::make_shared<const CpuSites>(siteSet);
        bodyCost += 0.2 * bodyCount * static_cast<double>(sites->tiles.size() + 1) / force->getNumBodies();
    };
    const auto addPotential = [&](const Grid& grid, int stencilWidth,
                                  const std::array<Boundary, 3>& boundary) {
        const std::tuple source(grid, stencilWidth, boundary);
        std::shared_ptr<const CpuPotential>& potential = potentials[source];
        if (!potential)
            potential = previous != nullptr && previous->potentials.contains(source)
                            ? previous->potentials.at(source)
                            : std::make_shared<const CpuPotential>(grid, stencilWidth, boundary);
        return potential.get();
    };
    for (size_t t = 0; t < force->types.size(); t++) {
        const EnergyModel::Type& type = force->types[t];
        potentialsOfTypes.emplace_back(force->keys.size(), nullptr);
        if (type.numBodies == 0)
            continue;
        for (const auto& [key, sites] : type.sites)
            addSites(sites, type.numBodies);
        for (const FixedTerms::Term& term : terms.separate[t])
            addSites(term.sites, type.numBodies);
        if (force->farFieldCutoff > 0)
            addSites(type.farSites, type.numBodies);
        for (size_t i = 0; !terms.merged.empty() && i < terms.merged[t].size(); i++)
            addSites(terms.merged[t][i].sites, 0);
        for (const auto& [key, potential] : type.potentials)
            if (potential.radius >= 0)
                potentialsOfTypes[t][key] =
                    addPotential(potential.grid, force->getStencilWidthOfKey(key), {});
    }
    for (const Field& field : terms.fields)
        potentialsOfFields.push_back(addPotential(field.grid, field.stencilWidth, field.boundary));
}

void CpuPoseEvaluator::addPairTerms(ForceAccumulator& accumulator) const {
    Evaluation(*model, kernels, threads, accumulator).addPairTerms();
}

void CpuPoseEvaluator::addTerms(ForceAccumulator& accumulator, const EvaluationRequest& request) const {
    Evaluation(*model, kernels, threads, accumulator).addTerms(request);
}

} // namespace GridBodyPlugin
