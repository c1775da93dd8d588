#include "GridSampler.h"
#include <algorithm>

namespace GridBodyPlugin {

namespace {

/** The nodes along one axis that a sample depends on, their weights, and the weights' derivatives. */
struct Stencil {
    std::array<int, 4> nodes;
    std::array<double, 4> weights, slopes;
};

Stencil createStencil(double index, int width, int count, Boundary boundary) {
    const double t = index - std::floor(index);
    Stencil stencil{{}, {1 - t, t}, {-1, 1}};
    if (width == 4) {
        const double t2 = t * t;
        const double t3 = t2 * t;
        stencil.weights = {(-t3 + 2 * t2 - t) / 2, (3 * t3 - 5 * t2 + 2) / 2, (-3 * t3 + 4 * t2 + t) / 2,
                           (t3 - t2) / 2};
        stencil.slopes = {(-3 * t2 + 4 * t - 1) / 2, (9 * t2 - 10 * t) / 2, (-9 * t2 + 8 * t + 1) / 2,
                          (3 * t2 - 2 * t) / 2};
    }
    const int first = static_cast<int>(std::floor(index)) + 1 - width / 2;
    for (int i = 0; i < width; i++)
        stencil.nodes[i] = resolveNode(first + i, count, boundary);
    return stencil;
}

} // namespace

GridSampler::GridSampler(const Grid& grid, GridBodyForce::Interpolation method,
                         const std::array<Boundary, 3>& boundary)
    : grid(grid), width(getStencilWidth(method)), boundary(boundary), toIndex(toIndexMatrix(grid)) {}

Sample GridSampler::operator()(const Vector3d& point) const {
    Vector3d index = toIndex * (point - toEigen(grid.getOrigin()));
    const double margin = width / 2.0 - 1;
    bool isInterior = true;
    for (int axis = 0; axis < 3; axis++) {
        const double count = grid.getShape()[axis];
        if (boundary[axis] == Boundary::Periodic)
            index[axis] = std::fmod(index[axis], count);
        else if (boundary[axis] == Boundary::Clamped)
            index[axis] = std::clamp(index[axis], -2.0, count + 1);
        else if (index[axis] < -2 || index[axis] > count + 1)
            return {};
        else if (index[axis] < margin || index[axis] > count - 1 - margin)
            isInterior = false;
    }
    if (!index.allFinite())
        return {};

    const Stencil x = createStencil(index[0], width, grid.getShape()[0], boundary[0]);
    const Stencil y = createStencil(index[1], width, grid.getShape()[1], boundary[1]);
    const Stencil z = createStencil(index[2], width, grid.getShape()[2], boundary[2]);
    Sample sum;
    for (int i = 0; i < width; i++)
        for (int j = 0; j < width; j++)
            for (int k = 0; k < width; k++) {
                if (x.nodes[i] < 0 || y.nodes[j] < 0 || z.nodes[k] < 0)
                    continue;
                const double value = grid.getValue(x.nodes[i], y.nodes[j], z.nodes[k]);
                sum.value += value * x.weights[i] * y.weights[j] * z.weights[k];
                sum.gradient[0] += value * x.slopes[i] * y.weights[j] * z.weights[k];
                sum.gradient[1] += value * x.weights[i] * y.slopes[j] * z.weights[k];
                sum.gradient[2] += value * x.weights[i] * y.weights[j] * z.slopes[k];
            }
    return {sum.value, toIndex.transpose() * sum.gradient, isInterior};
}

FieldCell::FieldCell(const FixedGrid& field, const std::optional<Matrix3>& box)
    : center(getCellCenter(field)) {
    if (box)
        cell = isOblique(field.grid) ? PeriodicCell::createParallelepiped(*box)
                                     : PeriodicCell::createCuboid(*box);
}

FieldSampler::FieldSampler(const FixedGrid& field, GridBodyForce::Interpolation method,
                           const std::optional<Matrix3>& box)
    : sampler(field.grid, method, field.boundary), scale(field.scale), cell(field, box) {}

Sample FieldSampler::operator()(const Vector3d& point) const {
    const Sample sample = sampler(cell.findImage(point));
    return {scale * sample.value, scale * sample.gradient, sample.isInterior};
}

} // namespace GridBodyPlugin
