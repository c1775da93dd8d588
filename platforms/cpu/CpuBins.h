#pragma once

#include "SearchPlan.h"
#include <algorithm>
#include <bit>
#include <numeric>

namespace GridBodyPlugin {

/**
 * A spatial hash that lists the bodies with potentials near a point, in constant time and in a fixed order.
 */
class CpuBins {
public:
    /**
     * @param positions   the positions of the bodies
     * @param numQueries  the expected number of queries; many per body justify finer bins
     */
    CpuBins(const EnergyModel& model, const SearchPlan& search, const std::optional<Matrix3>& box,
            double cutoff, const std::vector<Vector3d>& positions, size_t numQueries)
        : binsPerCutoff(numQueries > 200 * positions.size() ? 4 : 1), layout(box, cutoff / binsPerCutoff),
          bodiesPerReplica(model.bodiesPerReplica) {
        std::vector<Entry> binned;
        for (int body = 0; body < std::ssize(positions); body++) {
            const int type = model.bodyTypes[body];
            if (model.types[type].potentialRadius < 0)
                continue;
            if (!search.isOversizedType[type] && bodiesPerReplica > MaxBodiesWithoutBins)
                addToNeighborBins(findBin(positions[body]), body, binned);
            else if (body < bodiesPerReplica)
                unbinnedBodies.push_back(body);
        }
        hashBits = std::bit_width(std::max<size_t>(binned.size() / 2, 2) - 1);
        starts.resize((size_t{1} << hashBits) + 1);
        for (const Entry& entry : binned)
            starts[computeHash(entry.binKey)]++;
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        entries.resize(binned.size());
        for (const Entry& entry : binned)
            entries[--starts[computeHash(entry.binKey)]] = entry;
    }

    /** Call `visit(body)` for each candidate near `point` in the replica that starts at `firstBody`. */
    template <class Visit>
    void forEachNear(const Vector3d& point, int firstBody, Visit visit) const {
        for (const int body : unbinnedBodies)
            visit(firstBody + body);
        if (entries.empty())
            return;
        const uint64_t binKey = computeBinKey(findBin(point), firstBody);
        for (int n = starts[computeHash(binKey)]; n < starts[computeHash(binKey) + 1]; n++)
            if (entries[n].binKey == binKey)
                visit(entries[n].body);
    }

private:
    static constexpr int MaxBodiesWithoutBins = 16;
    struct Entry {
        uint64_t binKey;
        int body;
    };

    /** Add a body to all bins within the cutoff, so that each query reads a single list. */
    void addToNeighborBins(const Eigen::Array3i& centerBin, int body, std::vector<Entry>& list) const {
        const Eigen::Array3i& counts = layout.counts;
        const auto getBinIndex = [&](int axis, int offset) {
            return (centerBin[axis] + offset + binsPerCutoff * (counts[axis] - 1)) % counts[axis];
        };
        for (int i = 0; i < std::min(counts[0], 2 * binsPerCutoff + 1); i++)
            for (int j = 0; j < std::min(counts[1], 2 * binsPerCutoff + 1); j++)
                for (int k = 0; k < std::min(counts[2], 2 * binsPerCutoff + 1); k++)
                    list.push_back({computeBinKey({getBinIndex(0, i), getBinIndex(1, j), getBinIndex(2, k)},
                                                  body - body % bodiesPerReplica),
                                    body});
    }

    Eigen::Array3i findBin(const Vector3d& point) const {
        const Eigen::Array3d counts = layout.counts.cast<double>();
        const Eigen::Array3d bin = (layout.toBins * point).array().floor();
        return (bin - counts * ((bin + 0.5) / counts).floor()).max(0.0).min(counts - 1).cast<int>();
    }
    static uint64_t computeBinKey(const Eigen::Array3i& bin, uint64_t firstBody) {
        return firstBody << 30 | bin[0] << 20 | bin[1] << 10 | bin[2];
    }
    size_t computeHash(uint64_t binKey) const { return binKey * 0x9E3779B97F4A7C15U >> (64 - hashBits); }

    /** The number of bins per cutoff length. */
    int binsPerCutoff;
    BinLayout layout;
    int bodiesPerReplica;
    int hashBits = 1;
    std::vector<int> unbinnedBodies, starts;
    std::vector<Entry> entries;
};

} // namespace GridBodyPlugin
