#pragma once

#include "gridbody/internal/force/EnergyModel.h"

namespace GridBodyPlugin {

/** A grid at rest in the lab frame, and the width of the stencil that interpolates it. */
struct Field : FixedGrid {
    int stencilWidth;
};

/** The body-fixed terms of a model, as pairs of one site set and one field. */
struct FixedTerms {
    struct Term {
        SiteSet sites;
        int key;
        /** An index into `fields`. */
        int field;
    };

    explicit FixedTerms(const EnergyModel& model);

    /** The model's fixed potentials, in order, followed by those of merged terms. */
    std::vector<Field> fields;
    /** The terms of each type. */
    std::vector<std::vector<Term>> separate;
    /**
     * The terms of each type, with site sets that sample one grid summed by position to reduce the sample
     * count. This loses the distinction between keys, so keys with a scale stay separate. It is empty if
     * nothing can be merged.
     */
    std::vector<std::vector<Term>> merged;

private:
    void mergeTerms(const EnergyModel& model, std::vector<Term> terms, std::vector<Term>& result);
};

} // namespace GridBodyPlugin
