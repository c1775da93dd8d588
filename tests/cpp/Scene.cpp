#include "Scene.h"

using OpenMM::State;

namespace GridBodyPlugin {

Vec3 Random::drawPoint(double range) {
    return {drawUniform(-range, range), drawUniform(-range, range), drawUniform(-range, range)};
}

Matrix3d Random::drawRotation() {
    std::normal_distribution<double> normal;
    return Eigen::Quaterniond{normal(engine), normal(engine), normal(engine), normal(engine)}
        .normalized()
        .toRotationMatrix();
}

Matrix3 Random::drawSteps(double spacing) {
    Matrix3 result = diagonalMatrix(spacing, spacing, spacing);
    for (Vec3& step : result)
        step += drawPoint(spacing / 6);
    return result;
}

Grid Random::drawGrid(const std::array<int, 3>& shape, const Matrix3& steps, double radius) {
    return tabulateGrid(shape, steps,
                        [&](Vec3 point) { return computeLength(point) < radius ? drawUniform(-1, 1) : 0; });
}

BodyType Random::drawType(const std::vector<std::string>& keys) {
    BodyType result = createPlainType();
    for (const std::string& key : keys) {
        result.addDensity(key, drawGrid({7, 6, 5}, drawSteps(0.15), 0.45));
        result.addPotential(key, drawGrid({11, 12, 13}, drawSteps(0.17), 0.65));
    }
    return result;
}

Grid tabulateGrid(const std::array<int, 3>& shape, const Matrix3& steps,
                  const std::function<double(Vec3)>& function) {
    const Vec3 origin =
        (steps[0] * (1 - shape[0]) + steps[1] * (1 - shape[1]) + steps[2] * (1 - shape[2])) / 2;
    std::vector<double> values;
    for (int i = 0; i < shape[0]; i++)
        for (int j = 0; j < shape[1]; j++)
            for (int k = 0; k < shape[2]; k++)
                values.push_back(function(origin + steps[0] * i + steps[1] * j + steps[2] * k));
    return {values, shape, origin, steps};
}

Grid createPointDensity(const Vec3& position, double amount) {
    return {{amount}, {1, 1, 1}, position, diagonalMatrix(1, 1, 1)};
}

BodyType createPlainType() {
    return {100, diagonalMatrix(8, 11, 14), diagonalMatrix({1e-3, 2e-3, 3e-3}, {6e-3, 4e-3, 2e-3}),
            RoomTemperature};
}

Result evaluate(const OpenMM::Context& context, int groups) {
    const State state = context.getState(State::Energy | State::Forces, false, groups);
    return {state.getPotentialEnergy(), state.getForces()};
}

Scene::Scene() : force(new GridBodyForce()) {
    system.addForce(force);
}

void Scene::setBox(const Matrix3& box) {
    system.setDefaultPeriodicBoxVectors(box[0], box[1], box[2]);
    force->setUsesPeriodicBoundaryConditions(true);
}

int Scene::addBody(int type, const Vec3& position, const Matrix3d& rotation, bool constrained) {
    for (const Vec3& point : force->getBodyType(type).getFrameCoordinates())
        positions.push_back(position + toVec3(rotation * toEigen(point)));
    return force->addFrameBodies(system, type, 1, constrained);
}

int Scene::addAtomBody(int type, const Vec3& position, int numAtoms, double deformation, Random& random) {
    const Matrix3d rotation = random.drawRotation();
    Body body;
    body.type = type;
    for (int i = 0; i < numAtoms; i++) {
        body.coordinates.push_back(random.drawPoint(0.4) + Vec3(0.1, 0, -0.05));
        const Vec3 atomPosition = position + toVec3(rotation * toEigen(body.coordinates.back()));
        const double mass = random.drawUniform(5, 30);
        body.particles.push_back(addParticle(atomPosition + random.drawPoint(deformation), mass));
    }
    return force->addBody(body);
}

int Scene::addParticle(const Vec3& position, double mass) {
    positions.push_back(position);
    return system.addParticle(mass);
}

void Scene::scatterParticles(const std::string& key, int count, double range, Random& random) {
    ParticleSet set;
    set.key = key;
    for (int i = 0; i < count; i++) {
        set.particles.push_back(addParticle(random.drawPoint(range)));
        set.weights.push_back(random.drawUniform(-2, 2));
    }
    force->addParticleSet(set);
}

void Scene::scatterBodies(int count, double range, Random& random) {
    for (int i = 0; i < count; i++) {
        const int type = static_cast<int>(random.drawUniform(0, force->getNumBodyTypes()));
        const Vec3 position = random.drawPoint(range);
        addBody(type, position, random.drawRotation());
    }
}

void Scene::roundPositions() {
    for (Vec3& position : positions)
        for (int axis = 0; axis < 3; axis++)
            position[axis] = static_cast<float>(position[axis]);
}

std::unique_ptr<OpenMM::Context> Scene::createContext(const Backend& backend,
                                                      OpenMM::Integrator& integrator) const {
    auto context = backend.createContext(system, integrator);
    context->setPositions(positions);
    return context;
}

Result Scene::evaluate(const Backend& backend) const {
    OpenMM::VerletIntegrator integrator(0.001);
    return GridBodyPlugin::evaluate(*createContext(backend, integrator));
}

void buildMixture(Scene& scene, int numBodies, int numParticles, double range, Random& random) {
    scene.force->addBodyType(random.drawType({"a", "b"}));
    BodyType second = random.drawType({"a"});
    second.addDensity("b", random.drawGrid({3, 4, 5}, random.drawSteps(0.1)));
    scene.force->addBodyType(second);
    scene.force->addFixedPotential(
        {"a", random.drawGrid({9, 10, 11}, random.drawSteps(range / 4 + 0.2)), 0.7});
    scene.scatterBodies(numBodies, range, random);
    scene.scatterParticles("a", numParticles, range, random);
}

double computeLength(const Vec3& v) {
    return std::sqrt(v.dot(v));
}

namespace {

double computeNorm(const std::vector<Vec3>& vectors) {
    double sum = 0;
    for (const Vec3& v : vectors)
        sum += v.dot(v);
    return std::sqrt(sum);
}

} // namespace

std::vector<Vec3> subtractVectors(std::vector<Vec3> a, const std::vector<Vec3>& b) {
    for (size_t i = 0; i < a.size(); i++)
        a[i] -= b.at(i);
    return a;
}

double computeRelativeError(const std::vector<Vec3>& actual, const std::vector<Vec3>& expected) {
    return computeNorm(subtractVectors(expected, actual)) / computeNorm(expected);
}

testing::AssertionResult areEqualWithin(const Result& actual, const Result& expected, double tolerance) {
    const double forceError = computeRelativeError(actual.forces, expected.forces);
    const double typicalSpacing = 0.1;
    const double energyError =
        std::abs(actual.energy - expected.energy) /
        std::max(std::abs(expected.energy), typicalSpacing * computeNorm(expected.forces));
    if (forceError < tolerance && energyError < tolerance)
        return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "relative errors: forces " << forceError << ", energy " << energyError << " (" << actual.energy
           << " for " << expected.energy << ")";
}

std::vector<Vec3> getPositions(const OpenMM::Context& context) {
    return context.getState(State::Positions).getPositions();
}

void Average::add(double value) {
    count++;
    sum += value;
    sumOfSquares += value * value;
}

testing::AssertionResult Average::isNear(double expected, double bias) const {
    const double mean = sum / count;
    const double standardError = std::sqrt((sumOfSquares / count - mean * mean) / (count - 1));
    if (std::abs(mean - expected) <= 5 * standardError + bias)
        return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "the mean is " << mean << " +- " << standardError << ", not " << expected;
}

} // namespace GridBodyPlugin
