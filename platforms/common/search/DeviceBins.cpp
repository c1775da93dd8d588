#include "DeviceBins.h"
#include "SearchPlan.h"
#include "gridbody/internal/GridSupport.h"

namespace GridBodyPlugin {

void DeviceBins::configure(const Layout& newLayout) {
    layout = newLayout;
    const int tableCount = (layout.bodyCutoff > 0 ? 1 : 0) + (layout.particleCutoff > 0 ? 1 : 0) +
                           (layout.farFieldCutoff > 0 ? 1 : 0);
    for (hashBits = 1; (1 << hashBits) < 2 * layout.bodyCount;)
        hashBits++;
    headCount = tableCount << hashBits;
    device.allocateZeros(heads, 2 * headCount, sizeof(int), "bins");
    device.allocate(links, static_cast<size_t>(tableCount) * layout.bodyCount, sizeof(OpenMM::mm_int2),
                    "links");
    device.allocate(box, 1, RecordLayout(device, "Box").size, "box");
    device.allocate(imageShifts, 1, RecordLayout(device, "real4").size, "periodic images");
    vectors.reset();
}

void DeviceBins::updateBox() {
    Matrix3 current;
    device.cc.getPeriodicBoxVectors(current[0], current[1], current[2]);
    if (vectors == current)
        return;
    images = layout.model ? layout.model->listImages(current) : EnergyModel::Images();
    vectors = current;
    Records shiftRecords(device, "real4");
    for (const Vector3d& shift : images.shifts)
        shiftRecords.addVector(shift);
    shiftRecords.upload(imageShifts, "periodic images");

    Records records(device, "Box");
    const PeriodicCell parallelepiped = PeriodicCell::createParallelepiped(current);
    for (const PeriodicCell& cell : {PeriodicCell::createCuboid(current), parallelepiped})
        records.addAffine(cell.vectors).addAffine(cell.duals * (layout.periodic ? 1 : 0));

    int table = 0;
    for (const double cutoff : {layout.bodyCutoff, layout.particleCutoff, layout.farFieldCutoff}) {
        const BinLayout bins(layout.periodic ? vectors : std::nullopt, cutoff);
        records.addAffine(bins.toBins)
            .addInt4(bins.counts[0], bins.counts[1], bins.counts[2], cutoff > 0 ? hashBits : 0)
            .addInt4(table << hashBits, table * layout.bodyCount, layout.bodiesPerReplica);
        table += cutoff > 0 ? 1 : 0;
    }

    const int count = 1 << SortBits;
    records
        .addAffine(count * (layout.periodic ? parallelepiped.duals
                                            : Matrix3d(Matrix3d::Identity() / layout.sortExtent)))
        .addInt4(count, count, count, SortBits)
        .addInt4(0);
    records.addInt4(images.bodyCount, images.particleCount, images.farFieldCount).addInt4(0);
    const double halfWidth = layout.periodic ? toEigen(current).diagonal().minCoeff() / 2 : 1e30;
    records.addVector({halfWidth, layout.laneGroupRadius * layout.laneGroupRadius, 0});
    records.upload(box, "box");
}

} // namespace GridBodyPlugin
