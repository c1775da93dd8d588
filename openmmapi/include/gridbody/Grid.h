#pragma once

#include "gridbody/Matrix.h"
#include <memory>
#include <vector>

namespace GridBodyPlugin {

/**
 * Values on the nodes origin + i*steps[0] + j*steps[1] + k*steps[2]. The steps may be oblique.
 *
 * A Grid is immutable, and its copies share their values: passing it by value or reusing it copies no data.
 */
class Grid {
public:
    /** The maximum node count of a grid (about 645 cubed). */
    static constexpr long long MaxNodes = 1LL << 28;

    /**
     * Create a grid.
     *
     * @param values   one finite value per node, with k as the fastest index
     * @param shape    the number of nodes along each step
     * @param origin   the position of the first node, in nm
     * @param steps    three independent vectors, in nm
     * @param hasUnit  false if the values are not known to be in OpenMM's units, which rules out use as
     *                 a potential
     */
    Grid(std::vector<double> values, const std::array<int, 3>& shape, const Vec3& origin,
         const Matrix3& steps, bool hasUnit = true);

    /** Get the values, with k as the fastest index. */
    const std::vector<double>& getValues() const { return data->values; }
    /** Get the number of nodes along each axis. */
    const std::array<int, 3>& getShape() const { return data->shape; }
    /** Get the position of the first node, in nm. */
    const Vec3& getOrigin() const { return data->origin; }
    /** Get the three step vectors, in nm. */
    const Matrix3& getSteps() const { return data->steps; }
    /** Get whether the values are known to be in OpenMM's units. */
    bool hasUnit() const { return data->hasUnit; }

    /** Get the value of a node. The indices are not checked. */
    double getValue(int i, int j, int k) const {
        return data->values[(static_cast<size_t>(i) * data->shape[1] + j) * data->shape[2] + k];
    }
    /** Get the position, in nm, of a node or of a point with fractional indices. */
    Vec3 getPosition(double i, double j, double k) const {
        return data->origin + data->steps[0] * i + data->steps[1] * j + data->steps[2] * k;
    }

    /** Order grids by identity, so that a std::map holds a Grid and its copies once. */
    bool operator<(const Grid& other) const { return data < other.data; }

private:
    struct Data {
        std::vector<double> values;
        std::array<int, 3> shape;
        Vec3 origin;
        Matrix3 steps;
        bool hasUnit;
    };
    std::shared_ptr<const Data> data;
};

} // namespace GridBodyPlugin
