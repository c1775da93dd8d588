#pragma once

#include "Platforms.h"
#include "gridbody/internal/Algebra.h"
#include <random>

namespace GridBodyPlugin {

constexpr double RoomTemperature = 300;
constexpr double RoomKT = Boltzmann * RoomTemperature;

/** Seeded random test data. */
class Random {
public:
    explicit Random(int seed) : engine(seed) {}

    double drawUniform(double low, double high) { return std::uniform_real_distribution(low, high)(engine); }
    /** Draw a point in the cube from -range to range. */
    Vec3 drawPoint(double range);
    Matrix3d drawRotation();
    /** Draw oblique step vectors whose lengths are close to `spacing`. */
    Matrix3 drawSteps(double spacing);
    /** Draw a grid centered on the origin. Values beyond `radius` are zero, which exercises culling. */
    Grid drawGrid(const std::array<int, 3>& shape, const Matrix3& steps, double radius = INFINITY);
    /** Draw an asymmetric type with a density and a potential under each key. The cutoff is about 1.7 nm. */
    BodyType drawType(const std::vector<std::string>& keys);

private:
    std::mt19937 engine;
};

/** Tabulate a function on a grid centered on the origin. */
Grid tabulateGrid(const std::array<int, 3>& shape, const Matrix3& steps,
                  const std::function<double(Vec3)>& function);
/** Create a grid with one node. */
Grid createPointDensity(const Vec3& position, double amount);
/** Create an asymmetric type without grids. */
BodyType createPlainType();

struct Result {
    double energy;
    std::vector<Vec3> forces;
};

Result evaluate(const OpenMM::Context& context, int groups = -1);

/** A System with one GridBodyForce, and positions for it. */
struct Scene {
    Scene();

    void setBox(const Matrix3& box);
    int addBody(int type, const Vec3& position, const Matrix3d& rotation = Matrix3d::Identity(),
                bool constrained = false);
    /**
     * Add a body of unequal atoms, offset from the origin of its type and displaced by up to `deformation`.
     */
    int addAtomBody(int type, const Vec3& position, int numAtoms, double deformation, Random& random);
    int addParticle(const Vec3& position, double mass = 10);
    /** Add particles with random weights for a key, in the cube from -range to range. */
    void scatterParticles(const std::string& key, int count, double range, Random& random);
    /** Add bodies with random types and orientations, in the cube from -range to range. */
    void scatterBodies(int count, double range, Random& random);

    /** Round the positions to single precision, so that all backends receive identical values. */
    void roundPositions();
    std::unique_ptr<OpenMM::Context> createContext(const Backend& backend,
                                                   OpenMM::Integrator& integrator) const;
    Result evaluate(const Backend& backend) const;

    OpenMM::System system;
    GridBodyForce* force;
    std::vector<Vec3> positions;
};

/** Add two types of body and some particles, with all four terms. */
void buildMixture(Scene& scene, int numBodies, int numParticles, double range, Random& random);

double computeLength(const Vec3& v);
std::vector<Vec3> subtractVectors(std::vector<Vec3> a, const std::vector<Vec3>& b);
/** Compute the L2 norm of the difference, relative to that of `expected`. */
double computeRelativeError(const std::vector<Vec3>& actual, const std::vector<Vec3>& expected);
/** Compare two results. The energy error is also scaled by the forces, because energy terms cancel. */
testing::AssertionResult areEqualWithin(const Result& actual, const Result& expected, double tolerance);
std::vector<Vec3> getPositions(const OpenMM::Context& context);

/** The mean of independent samples, and whether it is within five standard errors of a value. */
class Average {
public:
    void add(double value);
    /** @param bias  a known systematic error that is also allowed */
    testing::AssertionResult isNear(double expected, double bias = 0) const;

private:
    double count = 0, sum = 0, sumOfSquares = 0;
};

} // namespace GridBodyPlugin
