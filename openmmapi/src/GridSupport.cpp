#include "gridbody/internal/GridSupport.h"

namespace GridBodyPlugin {

double computeSupportRadius(const Grid& grid, int halfWidth) {
    const auto [nx, ny, nz] = grid.getShape();
    double maxSquare = -1;
    for (int i = 0; i < nx; i++)
        for (int j = 0; j < ny; j++) {
            int first = 0;
            int last = nz - 1;
            while (first < nz && grid.getValue(i, j, first) == 0)
                first++;
            if (first == nz)
                continue;
            while (grid.getValue(i, j, last) == 0)
                last--;
            // The farthest point of the row's support is one of its corners.
            for (const int x : {i - halfWidth, i + halfWidth})
                for (const int y : {j - halfWidth, j + halfWidth})
                    for (const int z : {first - halfWidth, last + halfWidth})
                        maxSquare = std::max(maxSquare, toEigen(grid.getPosition(x, y, z)).squaredNorm());
        }
    return maxSquare < 0 ? -1 : std::sqrt(maxSquare);
}

double computeCornerRadius(const Grid& grid) {
    double maxDistance = 0;
    for (const int i : {0, grid.getShape()[0] - 1})
        for (const int j : {0, grid.getShape()[1] - 1})
            for (const int k : {0, grid.getShape()[2] - 1})
                maxDistance = std::max(maxDistance, toEigen(grid.getPosition(i, j, k)).norm());
    return maxDistance;
}

PeriodicCell PeriodicCell::createCuboid(const Matrix3& box) {
    const Matrix3d vectors = toEigen(box);
    return {vectors, vectors.diagonal().cwiseInverse().asDiagonal()};
}

PeriodicCell PeriodicCell::createParallelepiped(const Matrix3& box) {
    return {toEigen(box), toEigen(box).transpose().inverse()};
}

Vector3d getCellCenter(const FixedGrid& field) {
    const auto [nx, ny, nz] = field.grid.getShape();
    return toEigen(
        field.cellCenter.value_or(field.grid.getPosition((nx - 1) / 2.0, (ny - 1) / 2.0, (nz - 1) / 2.0)));
}

} // namespace GridBodyPlugin
