#pragma once

#include "gridbody/internal/force/ForceModel.h"
#include "gridbody/internal/force/SystemQueries.h"

namespace GridBodyPlugin {

using ForceModels = std::vector<std::shared_ptr<const ForceModel>>;

/** Find the models of a Context's GridBodyForces, including those inside other forces. */
ForceModels findForceModels(OpenMM::ContextImpl& context);

/** The bodies of all the GridBodyForces in a System, each once. */
struct BodyList {
    /**
     * A combination of type and shape, which determines a body's dynamics. It points into the force models.
     */
    struct Kind {
        const BodyType* type;
        const BodyShape* shape;
    };
    struct Entry {
        int kind;
        const std::vector<int>* particles;
    };

    /** @param includeFlexible  whether bodies of FlexibleAtoms are included */
    explicit BodyList(ForceModels forceModels, bool includeFlexible = true);

    const BodyShape& getShape(int body) const { return *kinds[bodies[body].kind].shape; }

    ForceModels forces;
    std::vector<Kind> kinds;
    std::vector<Entry> bodies;
};

} // namespace GridBodyPlugin
