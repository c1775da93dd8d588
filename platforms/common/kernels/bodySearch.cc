// A search for the bodies near a point, which the lanes of a block share.
//
// Without bins a lane takes every 32nd body. With them it takes one oversized body, and then one bin.

typedef struct {
    GLOBAL const Bins* bins;
    /** This lane's current candidate, or -1. */
    int body;
    /** The next body in this lane's chain plus one, and the key of its bin. */
    int next, binKey;
    /** The first body of the replica, and the number of its bodies. */
    int2 replica;
    bool isBinned;
} BodySearch;

/** @param triesAll  whether to ignore the bins, which are too narrow for an oversized body */
DEVICE BodySearch startSearch(BinTable table, GLOBAL const Bins* bins, int firstHead,
                              OversizedBodies oversized, real3 point, int2 replica, bool triesAll) {
    // Up to 27 bins are all adjacent, and their chains would occupy few lanes.
    const int4 counts = bins->counts;
    const bool isBinned = counts.w != 0 && !triesAll && max(max(counts.x, counts.y), counts.z) > 3;
    const int binKey =
        isBinned && LOCAL_ID < 27 ? getAdjacentBinKey(counts, findBin(bins, point), LOCAL_ID) : -1;
    const int next = binKey >= 0 ? table.heads[firstHead + getHeadIndex(bins, binKey, replica.x)] : 0;
    const int index = isBinned ? oversized.indices[LOCAL_ID] : LOCAL_ID < replica.y ? LOCAL_ID : -1;
    const BodySearch search = {bins, index >= 0 ? replica.x + index : -1, next, binKey, replica, isBinned};
    return search;
}

DEVICE bool hasCandidates(BodySearch search) {
    return search.body >= 0 || search.next != 0;
}

DEVICE void advanceSearch(BinTable table, BodySearch* search) {
    if (search->next != 0) {
        const int body = search->next - 1;
        const int2 link = table.links[search->bins->first.y + body];
        search->body = isInBin(search->bins, body, link, search->binKey, search->replica.x) ? body : -1;
        search->next = link.x;
    } else {
        const bool hasMore = !search->isBinned && search->body >= 0 &&
                             search->body + LANES < search->replica.x + search->replica.y;
        search->body = hasMore ? search->body + LANES : -1;
    }
}
