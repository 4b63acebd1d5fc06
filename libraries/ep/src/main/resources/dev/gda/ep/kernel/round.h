// What the steps of a call work on. WindowLayout.java, ManifestLayout.java and Links.java explain the names.
//
// KernelSource.java declares the numbers that Java shares: Step, CallKind, TokenType, ScaleType, the kinds of signal, the
// indices of the counts, and the levels and flags of a choice.
#pragma once

#include <gda/gin.h>

namespace ep {

using namespace gda;

// KernelErrors.java has the messages. After the first two, rounds go on.
enum Problem : u32 { BAD_ID = 1, PEER_BAD_ID, REFUSED, PEER_STOPPED, OTHER_CALL, SHORT_RESULTS, OTHER_TOKENS };

struct alignas(16) Header {
    u64 call, round;
    u64 resultsAt;  // of a dispatch: whether an id was bad
    u32 kind, tokens;
};

struct alignas(16) Choice {
    int expert;
    float weight;
    u32 place, inExpert, inRank, inHost, termInRank, termInHost;

    GDA_INLINE u32 rank() const { return place >> FLAG_BITS; }
    GDA_INLINE bool has(u32 flag) const { return (place & flag) != 0; }
    GDA_INLINE bool isFirstAt(u32 level) const { return has(1 << level); }
    GDA_INLINE u32 index(u32 level) const { return level == EXPERT_LEVEL ? inExpert : level == RANK_LEVEL ? inRank : inHost; }
};

static_assert(sizeof(Header) == HEADER_BYTES && sizeof(Choice) == CHOICE_BYTES, "as in ManifestLayout.java");

struct alignas(16) Shape {
    u32 me, ranks, experts, groups, linkGroups, buckets, bucketLevel, mostExperts, fixedRows;
    u32 topK, hidden, maxTokens, expertAlignment, type, scaleType, fnuz;
    u32 byExpert, packedByExpert, sumWithinHost, allMapped, longReceivedIds;
    u32 chunks, chunkTokens, span, downLinks, linksAt, hopsAt;
    u32 firstFeeds[4];
    u64 tokenBytes, rowBytes, scaleBytes, packedScales, packedBytes, scaleStride, slotBytes, flags;
    u64 manifestBytes, summaryBytes, chunkRows, chunkTerms, choices, combineWeights;
    u64 rows, scales, results, stagedRows, stagedScales, gradients, manifests;
    u64 ids, weights, rowWeights, rowChoices, sources, lost, counts;
};

// What a rank is to this one. See Links.java.
struct alignas(16) PeerRole {
    static constexpr u32 ALIVE = 1, DIRECT = 2, NEIGHBOUR = 4, FIRST_HAND = 8, SECOND_HAND = 16;
    static constexpr u32 GATEWAY = 32, ADJACENT = 64, READER = 128;

    char* window;  // if it is DIRECT, from the first call on
    u32 roles, peer, host, firstExpert, experts;
    u32 sender;  // who hands its manifest to this rank

    GDA_INLINE bool is(u32 role) const { return (roles & role) != 0; }
};

// A PackedLink.java as this end sees it. Offsets count from the start of a window.
struct alignas(16) Link {
    static constexpr u32 CROSSES = 1, SUMMED = 2, RETURNS_BY_ROW = 4, ROWS_IN_PLACE = 8, RETURNS_IN_PLACE = 16;

    u32 source, far, tier, level, group, number, mostTerms, traits;
    u64 rows[SLOTS], farRows[SLOTS], returns[SLOTS], farReturns[SLOTS];

    GDA_INLINE bool is(u32 trait) const { return (traits & trait) != 0; }
};

struct SlotState {
    u64 call, round;
    u32 tokens, mostTokens;
};

// Call numbers live on the GPU, so that a graph can be launched again and again. A launch's last block writes this back.
struct alignas(16) Progress {
    u64 calls, stopped;
    u64 badChoice;  // the complement of the first one's number, or 0
    u64 signalled[STOPPED];
    SlotState slots[SLOTS];
};

// The kernel's private memory starts with this. The lists follow: a PeerRole for each rank, the links downwards and then
// upwards, and each feed's hops. After those come a word for each link and slot, and the marks.
struct KernelTables {
    u64 blocksDone, badChoice;  // for all blocks at once
    Shape shape;
    Progress progress;
};

// In pinned host memory.
struct ErrorRecord {
    u64 problem, details[3];
};

// A routing that outlives its handle starts with this. Its 32-bit ids and its weights follow, for maxTokens each.
struct KeptHeader {
    u64 round, tokens;
};

// StepLauncher.java writes these. In a combine the tokens are the results.
struct Arguments {
    const char *tokens, *scales, *ids, *weights;
    char* output;
    KeptHeader* kept;
    u64 tokenMemoryBytes;
    u32 kind, slot, count, staged, longIds, listBytes;
    u32 gridSteps, allSteps;
    u32 steps[MOST_STEPS];
};

// A Step with what it works on: a tier or some roles, and chunks.
struct Task {
    u32 bits;

    GDA_INLINE Step step() const { return Step(bits & 0xff); }
    GDA_INLINE u32 whom() const { return bits >> 8 & 0xff; }
    GDA_INLINE u32 tier() const { return whom() & ~ANNOUNCING; }
    GDA_INLINE u32 firstChunk() const { return bits >> 16 & 0xff; }
    GDA_INLINE u32 endChunk() const { return bits >> 24; }
};

// The threads that share a step: a block or the grid, in whole warps.
struct WarpGroup {
    u32 index, size;

    GDA_INLINE u32 warp() const { return index / WARP_SIZE; }
    GDA_INLINE u32 warps() const { return size / WARP_SIZE; }
};

// In shared memory, since every load from elsewhere would add half a microsecond to a call.
struct Round : Shape {
    Progress progress;
    Gin gin;
    Arguments given;
    KernelTables* tables;
    char* lists;
    ErrorRecord* errorRecord;
    u64 firstError;   // what a step's threads found wrong: a Problem, times 2^32, plus a rank
    u64 foundTokens;  // for OTHER_TOKENS
    u64 mostTokens;
    u32 halted;       // the context has stopped
    Window window;

    GDA_INLINE PeerRole& peer(u32 rank) const { return ((PeerRole*) lists)[rank]; }
    GDA_INLINE const Link& link(u32 number) const { return ((const Link*) (lists + linksAt))[number]; }
    GDA_INLINE const Link& linkOfFeed(u32 feed) const { return link(downLinks + feed - 1); }
    GDA_INLINE u32 sourceOf(u32 feed) const { return feed == 0 ? me : linkOfFeed(feed).source; }
    GDA_INLINE int hop(u32 feed, u32 rank) const { return ((const int*) (lists + hopsAt))[feed * ranks + rank]; }

    // What the far end's signal has been raised to.
    GDA_INLINE u64* signalled(u32 link) const { return (u64*) ((char*) (tables + 1) + given.listBytes) + link * SLOTS + given.slot; }
    GDA_INLINE u32* gridMarks() const { return (u32*) (signalled(downLinks + firstFeeds[TIERS] - 1) - given.slot); }

    GDA_INLINE bool routes() const { return given.kind < REPLAY; }
    GDA_INLINE bool combines() const { return given.kind > REPLAY; }
    GDA_INLINE u64 resultBytes() const { return given.kind == COMBINE_GRADIENTS ? topK * sizeof(float) : tokenBytes; }
    GDA_INLINE u64 start() const { return given.slot * slotBytes; }
    GDA_INLINE const SlotState& slot() const { return progress.slots[given.slot]; }
    template <class T = char> GDA_INLINE T* own(u64 offset) const { return (T*) (window.local() + start() + offset); }

    // The rank must be DIRECT.
    template <class T = char> GDA_INLINE T* at(u32 rank, u64 offset) const { return (T*) (peer(rank).window + start() + offset); }

    GDA_INLINE u64 manifest(u32 source) const { return manifests + source * manifestBytes; }
    GDA_INLINE const Header& header(u32 source) const { return *own<Header>(manifest(source)); }
    GDA_INLINE u32 total(u32 source, u32 group) const { return own<u32>(manifest(source) + sizeof(Header))[group]; }
    GDA_INLINE Choice* choicesOf(u32 source) const { return own<Choice>(manifest(source) + choices); }

    GDA_INLINE u32& rowsBeforeChunk(u32 source, u32 chunk, u32 linkGroup) const {
        return own<u32>(manifest(source) + chunkRows)[chunk * linkGroups + linkGroup];
    }

    GDA_INLINE u32& termsInChunk(u32 source, u32 chunk, u32 linkGroup) const {
        return own<u32>(manifest(source) + chunkTerms)[chunk * linkGroups + linkGroup];
    }

    GDA_INLINE u32& count(u64 index) const { return own<u32>(counts)[index]; }
    GDA_INLINE u32& firstRow(u32 bucket) const { return count(EXPERTS + 2 * mostExperts + bucket); }
    GDA_INLINE u32& rowsBefore(u32 bucket, u32 source) const { return (&firstRow(bucket))[u64(source + 1) * buckets]; }
    GDA_INLINE u32 firstRowFrom(u32 bucket, u32 source) const { return firstRow(bucket) + rowsBefore(bucket, source); }
    GDA_INLINE u32 filled(u32 bucket) const { return rowsBefore(bucket, ranks); }
    GDA_INLINE u32 firstBucket() const { return byExpert ? peer(me).firstExpert : me; }
    GDA_INLINE u32 localBuckets() const { return byExpert ? peer(me).experts : 1; }
    GDA_INLINE u32 aligned(u32 rows) const { return (rows + expertAlignment - 1) / expertAlignment * expertAlignment; }

    // As ExpertOwners.java.
    GDA_INLINE u32 rankOf(u32 expert) const {
        u32 larger = experts - (mostExperts - 1) * ranks;
        return expert < larger * mostExperts ? expert / mostExperts : (expert - larger) / (mostExperts - 1);
    }

    // Returns the row, on its expert's rank, of a source's choice that has an expert.
    GDA_INLINE u64 row(u32 source, const Choice& choice) const {
        return byExpert ? firstRowFrom(choice.expert, source) + choice.inExpert : rowsBefore(choice.rank(), source) + choice.inRank;
    }

    // Returns where a row's scales start. In columns, each further word lies scaleStride words on.
    GDA_INLINE u64 scalesOf(u64 row) const {
        u32 matrix = fixedRows > 0 ? u32(row) / fixedRows : 0;
        u64 inColumns = matrix * scaleBytes * scaleStride + (row - u64(matrix) * fixedRows) * sizeof(u32);
        return scales + (scaleStride == 0 ? row * scaleBytes : inColumns);
    }
};

}  // namespace ep
