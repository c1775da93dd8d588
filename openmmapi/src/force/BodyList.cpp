#include "gridbody/internal/force/BodyList.h"
#include "gridbody/internal/force/GridBodyForceImpl.h"
#include <ranges>
#include <unordered_map>

namespace GridBodyPlugin {

namespace {

Matrix6d computeMobility(const BodyType& type) {
    return toEigen(type.getDiffusion()) / type.getTemperature();
}

bool hasSameArrangement(const BodyShape& a, const BodyShape& b) {
    const double size = std::sqrt(a.moments[2] / a.mass);
    for (size_t i = 0; i < a.offsets.size(); i++)
        if ((a.axes * a.offsets[i] + a.center - b.axes * b.offsets[i] - b.center).norm() > 1e-6 * size)
            return false;
    return true;
}

} // namespace

ForceModels findForceModels(OpenMM::ContextImpl& context) {
    ForceModels models;
    for (const OpenMM::ForceImpl* impl : context.getForceImpls()) {
        for (const OpenMM::Force* inner : impl->getContainedForces())
            if (const auto* force = dynamic_cast<const GridBodyForce*>(inner))
                models.push_back(std::make_shared<const ForceModel>(*force, context.getSystem()));
        if (const auto* gridForceImpl = dynamic_cast<const GridBodyForceImpl*>(impl))
            models.push_back(gridForceImpl->getModel());
    }
    return models;
}

BodyList::BodyList(ForceModels forceModels, bool includeFlexible) : forces(std::move(forceModels)) {
    std::map<std::pair<const BodyType*, const BodyShape*>, int> kindIndices;
    std::unordered_map<int, size_t> earlierByFirstParticle;
    for (const auto& force : forces) {
        for (size_t i = 0; i < bodies.size(); i++)
            earlierByFirstParticle.emplace(bodies[i].particles->front(), i);
        for (const auto& [body, type] : std::views::zip(force->bodies, force->bodyTypes)) {
            if (body.makeup == BodyMakeup::FlexibleAtoms && !includeFlexible)
                continue;
            const Kind kind{&force->types[type].definition, &force->shapes[body.shape]};
            const auto earlier = earlierByFirstParticle.find(body.particles[0]);
            if (earlier != earlierByFirstParticle.end()) {
                const Entry& other = bodies[earlier->second];
                if (*other.particles == body.particles &&
                    hasSameArrangement(*kinds[other.kind].shape, *kind.shape) &&
                    computeMobility(*kinds[other.kind].type).isApprox(computeMobility(*kind.type), 1e-6))
                    continue;
            }
            const auto [entry, isNew] = kindIndices.try_emplace({kind.type, kind.shape}, kinds.size());
            if (isNew)
                kinds.push_back(kind);
            bodies.push_back({entry->second, &body.particles});
        }
    }
}

} // namespace GridBodyPlugin
