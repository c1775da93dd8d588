// Counts the body-body samples of one evaluation: those in tiles that survive culling, and those whose
// gradient is not zero. Large systems are estimated from a few hundred of their bodies.
//
// Usage: CountSamples SYSTEM.xml STATE.xml

#include "CpuGrids.h"
#include "OpenMM.h"
#include "gridbody/internal/force/ForceModel.h"
#include <fstream>
#include <iostream>

using namespace GridBodyPlugin;

namespace {

template <class T>
std::unique_ptr<T> readXml(const char* path) {
    std::ifstream stream(path);
    return std::unique_ptr<T>(OpenMM::XmlSerializer::deserialize<T>(stream));
}

class SampleCounter {
public:
    explicit SampleCounter(const ForceModel& model) : model(model) {}

    /** @param toPotential  the transformation from the density's frame to that of the potential */
    void addPair(int key, const SiteSet& sites, const Grid& potentialGrid, const Eigen::Affine3d& toPotential,
                 double multiplicity) {
        const CpuSites& density = densities.try_emplace(sites, sites).first->second;
        const CpuPotential& potential =
            potentials
                .try_emplace(potentialGrid, potentialGrid, model.getStencilWidthOfKey(key),
                             std::array<Boundary, 3>{})
                .first->second;
        const GridSampler sampler(potentialGrid, model.interactions[key].interpolation);
        for (size_t index = 0; index < density.tiles.size(); index++) {
            const auto& [center, radius] = density.tileSpheres[index];
            if (!potential.mayTouch(
                    potential.toCellCoordinates(toPotential * center.cast<double>()).cast<float>(), radius))
                continue;
            evaluatedCount += multiplicity * BatchSize;
            const Batch& tile = density.tiles[index];
            for (int i = 0; i < BatchSize; i++)
                if (tile.w[i] != 0 &&
                    !sampler(toPotential * Vector3d(tile.x[i], tile.y[i], tile.z[i])).gradient.isZero(0))
                    nonZeroCount += multiplicity;
        }
    }

    double evaluatedCount = 0, nonZeroCount = 0;

private:
    const ForceModel& model;
    std::map<SiteSet, CpuSites> densities;
    std::map<Grid, CpuPotential> potentials;
};

void countSamples(const OpenMM::System& system, const OpenMM::State& state) {
    const ForceModel model(dynamic_cast<const GridBodyForce&>(system.getForce(0)), system);
    Matrix3 box;
    state.getPeriodicBoxVectors(box[0], box[1], box[2]);
    const PeriodicCell cell = PeriodicCell::createCuboid(box);
    std::vector<Eigen::Affine3d> poses;
    for (const ForceModel::Member& body : model.bodies) {
        const BodyShape& shape = model.shapes[body.shape];
        const BodyFit fit = shape.fit(body.particles, state.getPositions());
        poses.push_back(Eigen::Translation3d(shape.getPosition(fit)) *
                        Eigen::Affine3d(shape.getRotation(fit)));
    }

    SampleCounter counter(model);
    const int numBodies = static_cast<int>(poses.size());
    const int stride = std::max(1, numBodies / 200);
    for (int a = 0; a < numBodies; a++) {
        // A type with few bodies is counted in full.
        const ForceModel::Type& type = model.getTypeOfBody(a);
        const int multiplicity = type.numBodies < stride ? 1 : stride;
        for (int b = 0; a % multiplicity == 0 && b < numBodies; b++) {
            Eigen::Affine3d image = poses[a];
            const Vector3d delta = poses[a].translation() - poses[b].translation();
            image.translation() = poses[b].translation() + (model.periodic ? cell.wrap(delta) : delta);
            if (model.excludesBody(a, b) ||
                (image.translation() - poses[b].translation()).norm() > model.bodyCutoff)
                continue;
            for (const auto& [key, potential] : model.getTypeOfBody(b).potentials)
                if (type.sites.contains(key) && model.getPairWeight(a, b, key) != 0)
                    counter.addPair(key, type.sites.at(key), potential.grid, poses[b].inverse() * image,
                                    multiplicity);
        }
    }
    std::cout << counter.evaluatedCount << " " << counter.nonZeroCount << "\n";
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 3)
        throw std::runtime_error("Usage: CountSamples SYSTEM.xml STATE.xml");
    countSamples(*readXml<OpenMM::System>(argv[1]), *readXml<OpenMM::State>(argv[2]));
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
}
