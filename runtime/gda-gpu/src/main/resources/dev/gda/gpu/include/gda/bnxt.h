// Thor2 rings in variable mode. A request is two 16-byte header slots and then a scatter entry or inline data, and has an
// entry in the MSN table, from which the NIC retransmits. Fields are little-endian.
#pragma once

#include <gda/nic_queue.h>

namespace gda {

struct BnxtFormat {
    enum Parameter { REQUESTS_BEFORE, COUNTER_PERIOD, MTU, NEXT_PSN };

    static constexpr QueueKind KIND = QueueKind(4);

    GDA_INLINE static bool serves(QueueKind kind) { return kind == KIND; }
    GDA_INLINE static u64 entries(const Nic&) { return 3; }

    // Returns how many slots it took.
    GDA_INLINE static u64 write(const Nic& nic, u64 position, const Wqe& entry) {
        const Request& request = entry.request;
        u32 first = nic.send.slot(position), slots = 2;
        if (entry.data != nullptr) {
            nic.send.copyInline(position, 32, entry.data, request.bytes);
            slots += u32(request.bytes + 15) / 16;
        } else if (entry.isInline()) {
            slot(nic, first + slots++) = {request.value, 0};
        } else if (request.bytes != 0 || request.local.address != 0) {
            slot(nic, first + slots++) = {request.local.address, pair(u32(request.bytes), request.local.key)};
        }
        u32 head = slots << 16 | opcode(request.operation) | (entry.signalled ? WANTS_COMPLETION : 0)
                | (request.fenced ? FENCE : 0) | (entry.isInline() ? INLINE : 0);
        if (request.isAtomic()) {
            slot(nic, first) = {pair(request.remote.key, head), request.remote.address};
            slot(nic, first + 1) = {request.value, request.expected};
        } else {
            slot(nic, first) = {pair(entry.immediate, head), request.bytes};
            slot(nic, first + 1) = {request.remote.address, request.remote.key};
        }
        return slots;
    }

    // Enters a request in the MSN table, and returns the next packet number.
    GDA_INLINE static u64 enter(const Nic& nic, u64 number, u64 position, u64 psn, u64 bytes) {
        u64 next = psn + packets(nic, bytes);
        nic.table[(nic.parameters[REQUESTS_BEFORE] + number) % (nic.tableBytes / sizeof(u64))] =
                u64(nic.send.slot(position)) << 48 | (next & PSN_MASK) << 24 | (psn & PSN_MASK);
        return next;
    }

    // Packet numbers run on from the batch before, so they are known only now.
    GDA_COLD static void beforeDoorbell(Nic& nic, detail::Batch batch, u64 number, u64 bytes, u64 bytesOfSecond) {
        u64 psn = batch.fromLast(batch.isLast() ? loadRelaxed(&nic.parameters[NEXT_PSN]) : 0);
        psn += batch.sumBefore(packets(nic, bytes) + (bytesOfSecond != 0 ? packets(nic, bytesOfSecond) : 0));
        GDA_ROLLED for (u32 i = 0; i <= u32(bytesOfSecond != 0); i++) {
            psn = enter(nic, number + i, nic.send.start + (number + i) * entries(nic), psn, i == 0 ? bytes : bytesOfSecond);
        }
        if (batch.isLast()) {
            storeRelaxed(&nic.parameters[NEXT_PSN], psn);
        }
        syncLanes(batch.lanes);  // the doorbell's release then covers every lane's table entries
    }

    GDA_INLINE static void ring(const Nic& nic, u64 end, u64) { doorbell(nic.send, SEND_DOORBELL, end); }

    GDA_INLINE static Completion read(const Nic& nic, u64 position, u64 done) {
        const u32* fields = (const u32*) nic.completions.at(position);
        bool collapsed = nic.completions.isCollapsed();
        if (!collapsed && (loadAcquire(fields + 6) & 1) == nic.completions.lap(position)) {
            return {Completion::NOT_YET, done, 0};
        }
        // A collapsed entry changes under the reader. The status is read last, since a failure's counter means a slot.
        u64 counter = loadAcquire(fields + 2) & 0xffff;
        u32 word = loadAcquire(fields + 6), type = word >> 1 & 0xf, code = word >> 8 & 0xff;
        if (code != 0 || type == TERMINAL) {
            return {Completion::FAILURE, done, type == TERMINAL ? FLUSHED : code};
        }
        u64 period = nic.parameters[COUNTER_PERIOD];
        u64 more = (counter + period - (nic.parameters[REQUESTS_BEFORE] + done) % period) % period;
        if (!collapsed && (type != SEND_DONE || more == 0)) {
            return {Completion::FAILURE, done, Completion::UNEXPECTED};
        }
        return {Completion::SUCCESS, done + more, 0};
    }

    GDA_INLINE static void acknowledge(const Nic& nic, u64 position) {
        doorbell(nic.completions, COMPLETION_DOORBELL, position);
    }

private:
    static constexpr u32 WANTS_COMPLETION = 0x100, FENCE = 0x400, INLINE = 0x1000;
    static constexpr u32 SEND_DONE = 0, TERMINAL = 14, FLUSHED = 11;
    static constexpr u64 SEND_DOORBELL = 0, COMPLETION_DOORBELL = 4, VALID = u64(1) << 58, PSN_MASK = 0xffffff;

    // A request may straddle the ring's end.
    GDA_INLINE static Quad& slot(const Nic& nic, u32 index) {
        return ((Quad*) nic.send.entries)[index < nic.send.depth ? index : index - nic.send.depth];
    }

    GDA_INLINE static u64 packets(const Nic& nic, u64 bytes) {
        return bytes == 0 ? 1 : u32(bytes - 1) / u32(nic.parameters[MTU]) + 1;
    }

    GDA_INLINE static void doorbell(const NicRing& ring, u64 kind, u64 position) {
        storeDoorbell(ring.doorbell,
                kind << 60 | VALID | (ring.id & 0xfffff) << 32 | u64(ring.lap(position)) << 24 | ring.slot(position));
    }

    GDA_INLINE static u32 opcode(Operation operation) {
        switch (operation) {
            case Operation::SEND: return 0x01;
            case Operation::GET: return 0x06;
            case Operation::COMPARE_SWAP: return 0x08;
            case Operation::ADD: return 0x0b;
            default: return 0x04;
        }
    }
};

using BnxtQueue = NicQueue<BnxtFormat>;

}  // namespace gda
