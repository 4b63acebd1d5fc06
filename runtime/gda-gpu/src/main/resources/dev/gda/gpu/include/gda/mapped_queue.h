// The queue for a peer whose memory is mapped: the posting thread does the work, and keys are not looked at.
#pragma once

#include <gda/queue_pair.h>

namespace gda {

struct MappedQueue {
    static constexpr bool IS_MAPPED = true;

    GDA_INLINE static bool post(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        const QueuePair::Route route = loadConstant(queuePair.route);
        if (route.kind != QueueKind::MAPPED) {
            return detail::wrongQueue(route, QueueKind::MAPPED);
        }
        GDA_ROLLED for (u32 i = 0; i <= u32(then.exists()); i++) {
            execute(route, i == 0 ? request : then);
        }
        return true;
    }

    GDA_INLINE static bool await(QueuePair&, u64) {
        fenceSystem();
        return true;
    }

    GDA_INLINE static bool flush(QueuePair& queuePair) { return await(queuePair, 0); }
    GDA_INLINE static void poll(QueuePair&) {}

    // Aligned values of 2, 4 and 8 bytes land whole.
    GDA_INLINE static void storeValue(char* at, u64 value, u32 bytes) {
        if (bytes == 8 && u64(at) % 8 == 0) {
            *(volatile u64*) at = value;
        } else if (bytes == 4 && u64(at) % 4 == 0) {
            *(volatile u32*) at = u32(value);
        } else if (bytes == 2 && u64(at) % 2 == 0) {
            *(volatile u16*) at = u16(value);
        } else {
            GDA_ROLLED for (u32 i = 0; i < bytes; i++) {
                ((volatile char*) at)[i] = char(value >> 8 * i);
            }
        }
    }

    // Returns the old value.
    GDA_INLINE static u64 atomic(const Request& request, u64* word) {
        return request.operation == Operation::ADD ? fetchAdd(word, request.value)
                                                   : compareSwap(word, request.expected, request.value);
    }

private:
    GDA_INLINE static void execute(const QueuePair::Route& route, const Request& request) {
        char* local = (char*) request.local.address;
        char* remote = (char*) request.remote.address;
        fenceSystem();  // every operation takes effect after the puts before it
        if (request.operation == Operation::PUT_INLINE) {
            storeValue(remote, request.value, u32(request.bytes));
        } else if (request.isAtomic()) {
            u64 old = atomic(request, (u64*) remote);
            if (local != nullptr) {
                *(u64*) local = old;
            }
        } else {
            bool put = request.operation == Operation::PUT;
            copy(Thread(), put ? remote : local, put ? local : remote, request.bytes);
        }
        if (request.counter != NONE) {
            fenceGpu();
            fetchAdd(route.counters + request.counter, 1);
        }
    }
};

}  // namespace gda
