// Memory that all ranks have registered together. The host writes these.
#pragma once

#include <gda/queue_pair.h>

namespace gda {

// One rank's part of a window, as this rank reaches it.
struct Piece {
    // With ATOMICS_BY_NIC, a NIC applies them to the GPU's memory, and so behind its writes there.
    static constexpr u32 READ_ONLY = 1, ATOMICS_BY_NIC = 2, ATOMICS_MAPPED = 4;

    char* mapped;
    u64 storable;  // the size if it is mapped and writable, else 0
    u64 size;
    u64 address;
    u32 key;
    u32 atomicKey;
    u32 localKey;  // of this rank's own part, on the way to that rank
    u32 flags;
    u32 bulkKey;  // for puts that need not follow earlier ones: the key, or one with relaxed ordering
    u32 unused[3];

    GDA_INLINE bool is(u32 flag) const { return (flags & flag) != 0; }
};

// What a kernel gets for a GpuWindow.
struct Window {
    const Piece* pieces;
    char* ownMemory;
    u64 ownSize;
    u64 ownAddress;
    u64 owner;  // a number that the windows and contexts of one GpuGin share

    GDA_INLINE char* local() const { return ownMemory; }
    GDA_INLINE u64 size() const { return ownSize; }

    // These take a rank on trust.
    GDA_INLINE Piece piece(int peer) const { return loadConstant(pieces[peer]); }
    GDA_INLINE u64 size(int peer) const { return piece(peer).size; }
    // Returns the peer's memory for plain loads and stores, or nullptr. A later signal or barrier vouches for stores.
    GDA_INLINE char* mapped(int peer) const { return piece(peer).mapped; }

    // The two ends of a request on the queue pair to a peer.
    GDA_INLINE KeyedAddress here(int peer, u64 offset) const { return {ownAddress + offset, piece(peer).localKey}; }
    GDA_INLINE KeyedAddress there(int peer, u64 offset) const { return {piece(peer).address + offset, piece(peer).key}; }
};

}  // namespace gda
