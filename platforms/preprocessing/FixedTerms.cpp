#include "FixedTerms.h"
#include <algorithm>
#include <ranges>

namespace GridBodyPlugin {

namespace {

bool isEqualExceptScale(const Field& a, const Field& b) {
    return &a.grid.getValues() == &b.grid.getValues() && a.boundary == b.boundary &&
           a.cellCenter == b.cellCenter && a.stencilWidth == b.stencilWidth;
}

/** Sum the sites of several terms by position, each times the scale of its field. */
SiteSet sumSites(const std::vector<FixedTerms::Term>& terms, const std::vector<Field>& fields) {
    std::map<std::array<double, 3>, double> sums;
    for (const auto& [sites, key, field] : terms)
        for (const auto& [position, weight] : std::views::zip(sites.getPositions(), sites.getWeights()))
            sums[{position[0], position[1], position[2]}] += fields[field].scale * weight;
    std::vector<Vec3> positions;
    std::vector<double> weights;
    for (const auto& [position, weight] : sums) {
        positions.emplace_back(position[0], position[1], position[2]);
        weights.push_back(weight);
    }
    return {std::move(positions), std::move(weights)};
}

} // namespace

FixedTerms::FixedTerms(const EnergyModel& model) : separate(model.types.size()), merged(model.types.size()) {
    for (const EnergyModel::Fixed& fixed : model.fixedPotentials) {
        for (size_t type = 0; type < model.types.size(); type++) {
            const auto sites = model.types[type].fieldSites.find(fixed.key);
            if (model.types[type].numBodies > 0 && sites != model.types[type].fieldSites.end() &&
                fixed.actsOnType(static_cast<int>(type)))
                separate[type].push_back({sites->second, fixed.key, static_cast<int>(fields.size())});
        }
        fields.push_back({fixed.definition, model.getStencilWidthOfKey(fixed.key)});
    }
    for (size_t type = 0; type < separate.size(); type++)
        mergeTerms(model, separate[type], merged[type]);
    if (fields.size() == model.fixedPotentials.size())
        merged.clear();
}

void FixedTerms::mergeTerms(const EnergyModel& model, std::vector<Term> terms, std::vector<Term>& result) {
    const auto hasScale = [&](const Term& term) {
        return !model.interactions[term.key].scaleParameter.empty();
    };
    while (!terms.empty()) {
        std::vector<Term> group{terms.front()};
        terms.erase(terms.begin());
        const auto isMergeable = [&, first = group[0]](const Term& term) {
            return !hasScale(first) && !hasScale(term) &&
                   isEqualExceptScale(fields[first.field], fields[term.field]);
        };
        std::ranges::copy_if(terms, std::back_inserter(group), isMergeable);
        std::erase_if(terms, isMergeable);
        if (group.size() == 1) {
            result.push_back(group[0]);
            continue;
        }
        result.push_back({sumSites(group, fields), group[0].key, static_cast<int>(fields.size())});
        Field unscaled = fields[group[0].field];
        unscaled.scale = 1;
        fields.push_back(std::move(unscaled));
    }
}

} // namespace GridBodyPlugin
