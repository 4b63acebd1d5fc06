// What the steps of a call work on. WindowLayout.java describes the window.
//
// KernelSource.java declares the numbers that Java shares: Step, CallKind, TokenType, the kinds of signal and the
// indices of the counts. A rank sends the signal STOPPED, holding the failing rank plus 1, when it makes no more calls.
#pragma once

#include <gda/gin.h>

namespace ep {

using namespace gda;

// KernelErrors.java has the messages. After the first two, rounds go on.
enum Problem : u32 { BAD_ID = 1, PEER_BAD_ID, REFUSED, PEER_STOPPED, OTHER_CALL, SHORT_RESULTS, OTHER_TOKENS };

struct Header {
    u64 call, round;
    u64 resultsAt;  // of a dispatch: whether an id was bad
    u32 kind, tokens;
};

struct Choice {
    int expert, index;
    float weight;
};

static_assert(sizeof(Header) == HEADER_BYTES && sizeof(Choice) == 4 * CHOICE_WORDS, "as in WindowLayout.java");

struct alignas(16) Shape {
    u32 me, ranks, experts, localExperts, buckets, localBuckets, rowsPerBucket;
    u32 topK, hidden, maxTokens, expertAlignment, type, lowLatency, longIds;
    u64 tokenBytes, rowBytes, scaleBytes, manifestBytes, choices, slotBytes;
    u64 rows, scales, results, stagingRows, stagingScales, returns, manifests, ids, weights, sources, lost, counts;
};

// What another rank is to this one. See RankPlacement.java.
struct PeerRole {
    static constexpr u32 ALIVE = 1, DIRECT = 2, NEIGHBOUR = 4, GATEWAY = 8, RELAYED_SOURCE = 16, PUT_TARGET = 32;

    u32 roles;
    int peer, host, holder, staging, ownStaging;

    GDA_INLINE bool is(u32 role) const { return (roles & role) == role; }
};

struct SlotState {
    u64 call, round, mostTokens;
};

// Call numbers live on the GPU, so that a graph can be launched again and again.
struct State {
    u64 calls, stopped, blocksDone;
    u64 badChoice;  // the complement of the first one's number, or 0
    u64 firstError;    // what a step's threads found wrong: a Problem, times 2^32, plus a rank
    u64 signalled[STOPPED];
    SlotState slots[SLOTS];
};

// The kernel's private memory starts with this. A PeerRole for each rank follows, and then scratch.
struct KernelTables {
    Shape shape;
    alignas(256) State state;  // apart, since the shape is read as a constant
};

// In pinned host memory.
struct ErrorRecord {
    u64 problem, details[3];
};

// StepLauncher.java writes these. Steps are packed from the low bits, and in a combine the tokens are the results.
struct Arguments {
    u64 gridSteps, blockSteps;
    const char *tokens, *scales, *ids, *weights;
    char* output;
    u64 tokenMemoryBytes;
    u32 kind, slot, count, staged;
};

// The threads that share a step: a block or the grid, in whole warps.
struct WarpGroup {
    u32 index, size;

    GDA_INLINE u32 warp() const { return index / WARP_SIZE; }
    GDA_INLINE u32 warps() const { return size / WARP_SIZE; }
};

struct Round : Shape {
    Gin gin;
    Arguments given;
    const PeerRole* peers;
    State* state;
    ErrorRecord* errorRecord;
    u32* marks;  // for each 32 tokens and each bucket: which tokens go there, and then how many did before them
    Window window;  // last, since its size would leave the others without their 16-byte loads

    GDA_INLINE u64 start() const { return given.slot * slotBytes; }
    GDA_INLINE u64 call() const { return state->slots[given.slot].call; }
    template <class T = char> GDA_INLINE T* own(u64 offset) const { return (T*) (window.local() + start() + offset); }

    // The rank must be DIRECT.
    GDA_INLINE char* at(u32 rank, u64 offset) const {
        return (rank == me ? window.local() : window.mapped(peers[rank].peer)) + start() + offset;
    }

    GDA_INLINE u64 manifest(u32 source) const { return manifests + source * manifestBytes; }
    GDA_INLINE Header& header(u32 source) const { return *own<Header>(manifest(source)); }
    GDA_INLINE u32* bucketRows(u32 source) const { return own<u32>(manifest(source) + sizeof(Header)); }

    GDA_INLINE Choice* choicesOf(u32 source, u32 token) const {
        return own<Choice>(manifest(source) + choices) + u64(token) * topK;
    }

    GDA_INLINE u32& count(u32 index) const { return own<u32>(counts)[index]; }

    GDA_INLINE u32& rowsBefore(u32 bucket, u32 source) const {
        return own<u32>(counts)[EXPERTS + 2 * localExperts + u64(source) * buckets + bucket];
    }

    GDA_INLINE u32 filled(u32 localBucket) const { return rowsBefore(me * localBuckets + localBucket, ranks); }
    GDA_INLINE u32 rankOf(int expert) const { return u32(expert) / localExperts; }
    GDA_INLINE u32 bucketOf(int expert) const { return lowLatency ? expert : rankOf(expert); }
    GDA_INLINE u64 firstRow(u32 bucket) const { return u64(bucket % localBuckets) * rowsPerBucket; }
    GDA_INLINE u64 stagingRow(u32 staging, u32 token) const { return u64(staging) * maxTokens + token; }

    // Returns an expert's number on this rank, or -1.
    GDA_INLINE int local(int expert) const {
        u32 number = expert - me * localExperts;
        return expert >= 0 && number < localExperts ? int(number) : -1;
    }

    // Returns the row, on its expert's rank, of a source's choice that has an expert.
    GDA_INLINE u64 row(u32 source, const Choice& choice) const {
        u32 bucket = bucketOf(choice.expert);
        return firstRow(bucket) + rowsBefore(bucket, source) + choice.index;
    }

    GDA_INLINE u32* marksOf(u32 word, u32 bucket) const {
        return marks + 2 * ((u64(given.slot) * ((maxTokens + 31) / 32) + word) * buckets + bucket);
    }

    // For each bucket, where its rows start among the returns. It lies before the marks.
    GDA_INLINE u32* firstReturns() const { return marks - (given.slot + 1) * u64(buckets); }
};

// Offsets count from the slot's start. Kept out of line, since they bring the code of every kind of queue.
GDA_COLD void put(const Round& r, u32 rank, u64 to, u64 from, u64 bytes) {
    if (bytes != 0) {
        r.gin.put(r.peers[rank].peer, r.window, r.start() + to, r.window, r.start() + from, bytes);
    }
}

GDA_COLD void get(const Round& r, u32 rank, u64 to, u64 from, u64 bytes) {
    if (bytes != 0) {
        r.gin.get(r.peers[rank].peer, r.window, r.start() + to, r.window, r.start() + from, bytes);
    }
}

}  // namespace ep
