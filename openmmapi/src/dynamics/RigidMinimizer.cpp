#include "gridbody/internal/dynamics/RigidMinimizer.h"
#include "gridbody/RigidIntegrator.h"
#include "gridbody/internal/Errors.h"
#include "gridbody/internal/dynamics/RigidModel.h"
#include "openmm/VerletIntegrator.h"
#include "openmm/internal/CustomCPPForceImpl.h"

// OpenMM's built-in minimizer runs on a proxy System. The proxy has the free particles with their
// constraints, and two particles per body whose coordinates are its center and its rotation vector.

using OpenMM::ContextImpl;

namespace GridBodyPlugin {

namespace {

/** The energy of the real System as a function of the proxy's coordinates. */
class ObjectiveFunction {
public:
    ObjectiveFunction(ContextImpl& context, const RigidModel& model, const RigidIntegrator* integrator)
        : context(context), model(model) {
        context.getPositions(positions);
        for (const RigidModel::FreeParticle& free : model.freeParticles)
            initialCoordinates.push_back(positions[free.index]);
        for (int body = 0; body < std::ssize(model.bodies); body++) {
            const BodyShape& shape = model.getShape(body);
            const BodyFit fit = shape.fit(*model.bodies[body].particles, positions);
            bodies.push_back({fit, std::sqrt(shape.moments.mean() / shape.mass),
                              integrator != nullptr ? integrator->getBodyControl(body) : BodyControl()});
            initialCoordinates.insert(initialCoordinates.end(), {toVec3(fit.center), Vec3()});
        }
    }

    /** Set the positions of the real particles from proxy coordinates. */
    void applyCoordinates(const std::vector<Vec3>& coordinates) {
        auto next = coordinates.begin();
        for (const RigidModel::FreeParticle& free : model.freeParticles)
            positions[free.index] = *next++;
        for (int body = 0; body < std::ssize(bodies); body++, next += 2) {
            const BodyFit fit = computeFit(body, next[0], next[1]);
            const std::vector<int>& particles = *model.bodies[body].particles;
            for (size_t i = 0; i < particles.size(); i++)
                positions[particles[i]] = toVec3(fit.center + fit.axes * model.getShape(body).offsets[i]);
        }
        context.setPositions(positions);
        context.computeVirtualSites();
    }

    double evaluate(const std::vector<Vec3>& coordinates, std::vector<Vec3>& generalizedForces) {
        applyCoordinates(coordinates);
        const double energy = evaluateRealSystem();
        size_t next = 0;
        for (const RigidModel::FreeParticle& free : model.freeParticles)
            generalizedForces[next++] = forces[free.index];
        for (int body = 0; body < std::ssize(bodies); body++, next += 2) {
            const Body& entry = bodies[body];
            const Wrench wrench =
                model.getShape(body).gather(computeFit(body, coordinates[next], coordinates[next + 1]),
                                            *model.bodies[body].particles, forces, false);
            // The transposed Jacobian of the exponential map takes a torque to a force on a rotation vector.
            const Vector3d vector = toEigen(coordinates[next + 1]) / entry.radius;
            const double angle = std::max(vector.norm(), 1e-4);
            const Vector3d crossTorque = vector.cross(wrench.torque);
            const Vector3d generalizedTorque =
                wrench.torque - (1 - std::cos(angle)) / (angle * angle) * crossTorque +
                (angle - std::sin(angle)) / std::pow(angle, 3) * vector.cross(crossTorque);
            generalizedForces[next] = entry.control.pinPosition ? Vec3() : toVec3(wrench.force);
            generalizedForces[next + 1] =
                entry.control.pinOrientation ? Vec3() : toVec3(generalizedTorque / entry.radius);
        }
        return energy;
    }

    std::vector<Vec3> initialCoordinates;
    /** The positions and forces of the real System at the latest evaluation. */
    std::vector<Vec3> positions, forces;

private:
    struct Body {
        BodyFit fit;
        /** Rotation vectors are multiplied by this length, to vary on the same scale as positions. */
        double radius;
        BodyControl control;
    };

    BodyFit computeFit(int body, const Vec3& center, const Vec3& rotation) const {
        BodyFit fit = bodies[body].fit;
        fit.center = toEigen(center);
        fit.axes = createRotation(toEigen(rotation) / bodies[body].radius) * fit.axes;
        return fit;
    }

    double evaluateRealSystem() {
        const int groups = context.getIntegrator().getIntegrationForceGroups();
        const double energy = context.calcForcesAndEnergy(true, true, groups);
        context.getForces(forces);
        const auto isValid = [](const Vec3& force) { return toEigen(force).norm() < ForceLimit; };
        const std::string& platform = context.getPlatform().getName();
        if (platform == "Reference" || platform == "CPU" ||
            (std::abs(energy) < ForceLimit / 100 && std::ranges::all_of(forces, isValid)))
            return energy;

        // Atoms that clash overflow a GPU's fixed-point forces. OpenMM's minimizer also falls back to the
        // CPU.
        if (!fallback)
            fallback = std::make_unique<OpenMM::Context>(context.getSystem(), fallbackIntegrator,
                                                         OpenMM::Platform::getPlatformByName("CPU"));
        fallback->setState(context.getOwner().getState(OpenMM::State::Positions | OpenMM::State::Parameters));
        const OpenMM::State state =
            fallback->getState(OpenMM::State::Forces | OpenMM::State::Energy, false, groups);
        forces = state.getForces();
        return state.getPotentialEnergy();
    }

    ContextImpl& context;
    const RigidModel& model;
    std::vector<Body> bodies;
    OpenMM::VerletIntegrator fallbackIntegrator{1};
    std::unique_ptr<OpenMM::Context> fallback;
};

class ObjectiveForce : public OpenMM::Force {
public:
    explicit ObjectiveForce(ObjectiveFunction& objective) : objective(objective) {}
    bool usesPeriodicBoundaryConditions() const override { return false; }

protected:
    OpenMM::ForceImpl* createImpl() const override { return new Impl(*this); }

private:
    class Impl : public OpenMM::CustomCPPForceImpl {
    public:
        explicit Impl(const ObjectiveForce& owner) : CustomCPPForceImpl(owner), owner(owner) {}
        const Force& getOwner() const override { return owner; }
        double computeForce(ContextImpl& /*context*/, const std::vector<Vec3>& coordinates,
                            std::vector<Vec3>& forces) override {
            return owner.objective.evaluate(coordinates, forces);
        }

    private:
        const ObjectiveForce& owner;
    };

    ObjectiveFunction& objective;
};

/** Passes the positions and gradient of the real System to the user's reporter. */
class ForwardingReporter : public OpenMM::MinimizationReporter {
public:
    ForwardingReporter(const ObjectiveFunction& objective, MinimizationReporter* reporter)
        : objective(objective), reporter(reporter) {}

    bool report(int iteration, const std::vector<double>& /*x*/, const std::vector<double>& /*grad*/,
                std::map<std::string, double>& args) override {
        std::vector<double> x;
        std::vector<double> gradient;
        for (size_t i = 0; i < objective.positions.size(); i++)
            for (int axis = 0; axis < 3; axis++) {
                x.push_back(objective.positions[i][axis]);
                gradient.push_back(-objective.forces[i][axis]);
            }
        hasStopped = reporter->report(iteration, x, gradient, args);
        return hasStopped;
    }

    bool hasStopped = false;

private:
    const ObjectiveFunction& objective;
    MinimizationReporter* reporter;
};

void addParticlesAndConstraints(OpenMM::System& proxy, const OpenMM::System& system,
                                const RigidModel& model) {
    std::vector<int> indices(system.getNumParticles(), -1);
    for (const RigidModel::FreeParticle& free : model.freeParticles)
        indices[free.index] = proxy.addParticle(free.mass);
    for (size_t i = 0; i < 2 * model.bodies.size(); i++)
        proxy.addParticle(1);
    for (const auto& [a, b, distance] : listConstraints(system))
        if (indices[a] >= 0)
            proxy.addConstraint(indices[a], indices[b], distance);
}

} // namespace

void RigidMinimizeKernel::initialize(const OpenMM::System& system) {
    builtInKernel.getAs<MinimizeKernel>().initialize(system);
}

void RigidMinimizeKernel::execute(ContextImpl& context, double tolerance, int maxIterations,
                                  OpenMM::MinimizationReporter* reporter) {
    const RigidIntegrator* rigid = findRigidIntegrator(context);
    const bool includeFlexible = rigid != nullptr;
    const ForceModels forces = findForceModels(context);
    if (BodyList(forces, includeFlexible).bodies.empty()) {
        builtInKernel.getAs<MinimizeKernel>().execute(context, tolerance, maxIterations, reporter);
        return;
    }
    // This also rejects a Context whose positions have not been set.
    context.applyConstraints(context.getIntegrator().getConstraintTolerance());
    const RigidModel model(forces, context.getSystem(), includeFlexible);
    ObjectiveFunction objective(context, model, rigid);
    OpenMM::System system;
    addParticlesAndConstraints(system, context.getSystem(), model);
    system.addForce(new ObjectiveForce(objective));
    OpenMM::VerletIntegrator integrator(1);
    integrator.setConstraintTolerance(context.getIntegrator().getConstraintTolerance());
    OpenMM::Context proxy(system, integrator, OpenMM::Platform::getPlatformByName("Reference"));
    proxy.setPositions(objective.initialCoordinates);
    ForwardingReporter forwardingReporter(objective, reporter);
    try {
        // After a clash, the curvature history of L-BFGS makes its steps vanish in single precision, and it
        // terminates early. It is therefore restarted until the energy no longer decreases significantly.
        const auto computeEnergy = [&] { return proxy.getState(OpenMM::State::Energy).getPotentialEnergy(); };
        for (double previousEnergy = computeEnergy(); !forwardingReporter.hasStopped;) {
            OpenMM::LocalEnergyMinimizer::minimize(proxy, tolerance, maxIterations,
                                                   reporter != nullptr ? &forwardingReporter : nullptr);
            const double newEnergy = computeEnergy();
            if (maxIterations > 0 || !(std::exchange(previousEnergy, newEnergy) - newEnergy >
                                       std::max(1.0, 0.01 * std::abs(newEnergy))))
                break;
        }
    } catch (...) {
        objective.applyCoordinates(objective.initialCoordinates);
        throw;
    }
    objective.applyCoordinates(proxy.getState(OpenMM::State::Positions).getPositions());
}

} // namespace GridBodyPlugin
