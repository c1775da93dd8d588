#pragma once

#include "openmm/internal/ThreadPool.h"
#include <atomic>
#include <functional>
#include <mutex>

namespace GridBodyPlugin {

/**
 * Call `work(first, end)` on ranges of `grain` items. The ranges do not depend on the number of threads, so
 * results can be independent of it too.
 *
 * @param threads       null to use the calling thread
 * @param microseconds  the approximate cost of one item; a small total does not justify waking the threads
 */
inline void runInParallel(OpenMM::ThreadPool* threads, size_t count, size_t grain, double microseconds,
                          const std::function<void(size_t, size_t)>& work) {
    std::atomic<size_t> next = 0;
    const auto processRanges = [&] {
        for (size_t first = 0; (first = next.fetch_add(grain)) < count;)
            work(first, std::min(first + grain, count));
    };
    if (threads == nullptr || threads->getNumThreads() == 1 || count <= grain ||
        static_cast<double>(count) * microseconds < 100) {
        processRanges();
        return;
    }
    // OpenMM's workers do not catch exceptions.
    std::exception_ptr error;
    std::mutex errorMutex;
    threads->execute([&](OpenMM::ThreadPool& /*pool*/, int /*thread*/) {
        try {
            processRanges();
        } catch (...) {
            const std::scoped_lock guard(errorMutex);
            error = std::current_exception();
        }
    });
    threads->waitForThreads();
    if (error)
        std::rethrow_exception(error);
}

} // namespace GridBodyPlugin
