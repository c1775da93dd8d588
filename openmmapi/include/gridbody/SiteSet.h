#pragma once

#include "gridbody/Grid.h"

namespace GridBodyPlugin {

/**
 * Weighted points in a body frame, such as partial charges. Each samples the potentials that have its key.
 *
 * A SiteSet is immutable, and its copies share their data.
 */
class SiteSet {
public:
    /**
     * Create a site set.
     *
     * @param positions  in nm
     * @param weights    one finite amount per position
     */
    SiteSet(std::vector<Vec3> positions, std::vector<double> weights);
    /** Create one site for each non-zero node of a density. */
    explicit SiteSet(const Grid& density);

    /** Get the positions, in nm. */
    const std::vector<Vec3>& getPositions() const { return data->positions; }
    /** Get the amount at each position. */
    const std::vector<double>& getWeights() const { return data->weights; }
    /** Get the number of sites. */
    int getNumSites() const { return static_cast<int>(data->weights.size()); }
    /** Get the largest distance of a site from the origin in nm, or -1 if there is no site. */
    double getRadius() const { return data->radius; }

    /** Order sets by identity, so that a std::map holds a SiteSet and its copies once. */
    bool operator<(const SiteSet& other) const { return data < other.data; }

private:
    struct Data {
        std::vector<Vec3> positions;
        std::vector<double> weights;
        double radius;
    };
    std::shared_ptr<const Data> data;
};

} // namespace GridBodyPlugin
