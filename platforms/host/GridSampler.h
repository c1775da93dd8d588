#pragma once

#include "gridbody/internal/GridSupport.h"

namespace GridBodyPlugin {

struct Sample {
    double value = 0;
    Vector3d gradient = Vector3d::Zero();
    /** Whether the sample needed no node beyond a Zero boundary. */
    bool isInterior = false;
};

/** Interpolates a grid, in the grid's own frame. */
class GridSampler {
public:
    GridSampler(const Grid& grid, GridBodyForce::Interpolation method,
                const std::array<Boundary, 3>& boundary = {});
    Sample operator()(const Vector3d& point) const;

private:
    Grid grid;
    int width;
    std::array<Boundary, 3> boundary;
    Matrix3d toIndex;
};

/** The periodic cell that a lab-frame grid describes, if there is a box. */
class FieldCell {
public:
    FieldCell(const FixedGrid& field, const std::optional<Matrix3>& box);

    Vector3d findImage(const Vector3d& point) const {
        return cell ? Vector3d(center + cell->wrap(point - center)) : point;
    }
    /** Return whether all points of a sphere are in the same periodic image as its center. */
    bool containsSphere(const Vector3d& point, double radius) const {
        return !cell ||
               ((cell->duals * cell->wrap(point - center)).cwiseAbs() + radius * cell->duals.rowwise().norm())
                       .maxCoeff() < 0.5;
    }

private:
    Vector3d center;
    std::optional<PeriodicCell> cell;
};

/** Interpolates a lab-frame grid, with its scale and its periodic cell. */
class FieldSampler {
public:
    /** @param box  empty without periodic boundaries */
    FieldSampler(const FixedGrid& field, GridBodyForce::Interpolation method,
                 const std::optional<Matrix3>& box);
    Sample operator()(const Vector3d& point) const;

private:
    GridSampler sampler;
    double scale;
    FieldCell cell;
};

} // namespace GridBodyPlugin
