// Pollara rings: one request to a slot, coloured by lap. Every field but the slot's index is big-endian.
#pragma once

#include <gda/nic_queue.h>

namespace gda {

struct IonicFormat {
    enum Parameter { FIRMWARE_VERSION };

    static constexpr QueueKind KIND = QueueKind(5);

    GDA_INLINE static bool serves(QueueKind kind) { return kind == KIND; }
    GDA_INLINE static u64 entries(const Nic&) { return 1; }

    GDA_INLINE static u64 write(const Nic& nic, u64 position, const Wqe& entry) {
        const Request& request = entry.request;
        Quad* slot = (Quad*) nic.send.at(position);
        bool firstVersion = nic.parameters[FIRMWARE_VERSION] == 1;
        Quad scatter = swapped(request.local.address, pair(u32(request.bytes), request.local.key));
        u32 form = entry.isInline() ? INLINE : request.bytes != 0 ? ONE_SCATTER_ENTRY : 0;
        if (request.isAtomic()) {
            // The operands start at byte 28, so each straddles two words.
            slot[1] = swapped(request.remote.address, pair(request.remote.key, u32(request.value >> 32)));
            slot[2] = swapped(request.value << 32 | request.expected >> 32,
                    pair(u32(request.expected), firstVersion ? 0 : request.local.key));
            slot[3] = {scatter.first, firstVersion ? scatter.second : 0};
        } else {
            slot[1] = swapped(request.remote.address, pair(request.remote.key, u32(request.bytes)));
            slot[2] = entry.isInline() ? Quad{request.value, 0} : scatter;
            if (entry.data != nullptr) {
                nic.send.copyInline(position, 32, entry.data, request.bytes);
            }
        }
        u32 head = opcode(request.operation, firstVersion) << 24 | form | (entry.signalled ? WANTS_COMPLETION : 0)
                | (request.fenced ? FENCE : 0) | (nic.send.lap(position) == 0 ? COLOUR : 0);
        slot->first = nic.send.slot(position);
        // A NIC that reads ahead may take the colour to mean that the rest of the slot is there.
        storeRelease(&slot->second, bigEndian64(pair(head, entry.immediate)));
        return 0;
    }

    GDA_INLINE static void beforeDoorbell(Nic&, detail::Batch, u64, u64, u64) {}
    GDA_INLINE static void ring(const Nic& nic, u64 end, u64) { doorbell(nic.send, end); }

    GDA_INLINE static Completion read(const Nic& nic, u64 position, u64 done) {
        const u32* fields = (const u32*) nic.completions.at(position);
        bool collapsed = nic.completions.isCollapsed();
        u32 word = bigEndian32(loadAcquire(fields + 7)), type = word >> 5 & 7;
        if (!collapsed && (word & 1) == nic.completions.lap(position)) {
            return {Completion::NOT_YET, done, 0};
        }
        if (!collapsed && word >> 8 != nic.send.id) {
            return {Completion::SUCCESS, done, 0};
        }
        // A collapsed entry changes under the reader, so its MSN counts only if a later look shows no error.
        u32 msn = bigEndian32(loadAcquire(fields + 1));
        if ((bigEndian32(loadAcquire(fields + 7)) & ERROR) != 0) {
            return {Completion::FAILURE, done, bigEndian32(loadRelaxed(fields + 6))};
        }
        if (type != BY_MSN) {
            // One by slot says that the NIC has read the request, not that the peer has it.
            return {collapsed || type == BY_SLOT ? Completion::SUCCESS : Completion::FAILURE, done, Completion::UNEXPECTED};
        }
        u64 more = msn - nic.send.start - done;
        return {Completion::SUCCESS, done + (collapsed ? more & MSN_MASK : ((more - 1) & (nic.send.depth - 1)) + 1), 0};
    }

    GDA_INLINE static void acknowledge(const Nic& nic, u64 position) { doorbell(nic.completions, position); }

private:
    static constexpr u32 FENCE = 0x01, INLINE = 0x04, WANTS_COMPLETION = 0x08, COLOUR = 0x10, ONE_SCATTER_ENTRY = 1 << 16;
    static constexpr u32 ERROR = 2, BY_MSN = 2, BY_SLOT = 3, MSN_MASK = 0xffffff;

    GDA_INLINE static Quad swapped(u64 first, u64 second) { return {bigEndian64(first), bigEndian64(second)}; }

    GDA_INLINE static void doorbell(const NicRing& ring, u64 position) {
        storeDoorbell(ring.doorbell, ring.id << 24 | ring.slot(position));
    }

    GDA_INLINE static u32 opcode(Operation operation, bool firstVersion) {
        switch (operation) {
            case Operation::SEND: return firstVersion ? 0x02 : 0x60;
            case Operation::GET: return firstVersion ? 0x03 : 0x02;
            case Operation::COMPARE_SWAP: return firstVersion ? 0x06 : 0x04;
            case Operation::ADD: return firstVersion ? 0x07 : 0x05;
            default: return firstVersion ? 0x04 : 0x21;
        }
    }
};

using IonicQueue = NicQueue<IonicFormat>;

}  // namespace gda
