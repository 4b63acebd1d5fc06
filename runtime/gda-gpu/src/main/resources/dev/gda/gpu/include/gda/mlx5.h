// ConnectX rings. A request starts on a 64-byte block and is a series of 16-byte segments. Fields are big-endian.
#pragma once

#include <gda/nic_queue.h>

namespace gda {

struct Mlx5Format {
    static constexpr QueueKind KIND = QueueKind(3);

    GDA_INLINE static bool serves(QueueKind kind) { return kind == KIND; }
    GDA_INLINE static u64 entries(const Nic&) { return 1; }

    // Returns the first 8 bytes, which the doorbell repeats.
    GDA_INLINE static u64 write(const Nic& nic, u64 position, const Wqe& entry) {
        const Request& request = entry.request;
        Quad* segments = (Quad*) nic.send.at(position);
        u32 count = 1;
        if (request.operation != Operation::SEND) {
            segments[count++] = segment(request.remote.address, pair(request.remote.key, 0));
        }
        if (request.isAtomic()) {
            segments[count++] = segment(request.value, request.expected);
        }
        // No bytes take no segment, since a length of 0 would stand for 2 GiB.
        if (request.bytes != 0 && entry.isInline()) {
            u64 length = bigEndian32(INLINE | u32(request.bytes));
            segments[count] = {length | request.value << 32, request.value >> 32};
            if (entry.data != nullptr) {
                nic.send.copyInline(position, 16 * count + 4, entry.data, request.bytes);
            }
            count += (4 + u32(request.bytes) + 15) / 16;
        } else if (request.bytes != 0) {
            segments[count++] = segment(pair(u32(request.bytes), request.local.key), request.local.address);
        }
        u32 flags = (entry.signalled ? WANTS_COMPLETION : 0) | (request.fenced ? FENCE : 0);
        Quad control = segment(pair((position & 0xffff) << 8 | opcode(request.operation), u32(nic.send.id) << 8 | count),
                pair(flags, entry.immediate));
        segments[0] = control;
        return control.first;
    }

    GDA_INLINE static void beforeDoorbell(Nic&, detail::Batch, u64, u64, u64) {}

    GDA_INLINE static void ring(const Nic& nic, u64 end, u64 lastWqe) {
        storeRelease(nic.send.record, bigEndian32(end & 0xffff));
        storeDoorbell(nic.send.doorbell, lastWqe);  // the NIC may look at the record as soon as it is rung
    }

    GDA_INLINE static Completion read(const Nic& nic, u64 position, u64 done) {
        const u32* fields = (const u32*) (nic.completions.at(position) + nic.completions.stride - 64);
        u64 tail = bigEndian64(loadAcquire((const u64*) (fields + 14)));
        u32 last = u32(tail), kind = last >> 4 & 0xf;
        if (kind == NEVER_WRITTEN || (last & 1) != nic.completions.lap(position)) {
            return {Completion::NOT_YET, done, 0};
        }
        if (kind == SEND_ERROR) {
            return {Completion::FAILURE, done, bigEndian32(loadRelaxed(fields + 13)) & 0xff};
        }
        if (kind != SEND_DONE || (tail >> 32 & 0xffffff) != nic.send.id) {
            return {Completion::FAILURE, done, Completion::UNEXPECTED};
        }
        if ((last & PAYLOAD) != 0) {
            return {Completion::FAILURE, done, Completion::CARRIES_PAYLOAD};
        }
        return {Completion::SUCCESS, done + (((last >> 16) - nic.send.start - done) & 0xffff) + 1, 0};
    }

    GDA_INLINE static void acknowledge(const Nic& nic, u64 position) {
        storeRelease(nic.completions.record, bigEndian32(position & 0xffffff));
    }

private:
    static constexpr u32 WANTS_COMPLETION = 0x08, FENCE = 0x80, INLINE = 0x80000000;
    static constexpr u32 SEND_DONE = 0, SEND_ERROR = 13, NEVER_WRITTEN = 15, PAYLOAD = 0x0c;

    GDA_INLINE static Quad segment(u64 first, u64 second) { return {bigEndian64(first), bigEndian64(second)}; }

    GDA_INLINE static u32 opcode(Operation operation) {
        switch (operation) {
            case Operation::SEND: return 0x0b;
            case Operation::GET: return 0x10;
            case Operation::COMPARE_SWAP: return 0x11;
            case Operation::ADD: return 0x12;
            default: return 0x08;
        }
    }
};

using Mlx5Queue = NicQueue<Mlx5Format>;

}  // namespace gda
