// The queue that chooses at run time. An unknown kind means that the queue pair is not one, so it traps.
#pragma once

#include <gda/bnxt.h>
#include <gda/ionic.h>
#include <gda/mapped_queue.h>
#include <gda/mlx5.h>
#include <gda/proxy_queue.h>

namespace gda {

namespace detail {

#define GDA_BY_FAMILY(call) \
    (nic.kind == Mlx5Format::KIND ? Mlx5Format::call : nic.kind == BnxtFormat::KIND ? BnxtFormat::call : IonicFormat::call)

// The one list of NIC families, whose kinds are consecutive. They share one copy of their queue's code.
struct AnyFormat {
    static constexpr QueueKind KIND = Mlx5Format::KIND;

    GDA_INLINE static bool serves(QueueKind kind) { return kind >= Mlx5Format::KIND && kind <= IonicFormat::KIND; }
    GDA_INLINE static u64 entries(const Nic& nic) { return GDA_BY_FAMILY(entries(nic)); }
    GDA_INLINE static u64 write(const Nic& nic, u64 at, const Wqe& entry) { return GDA_BY_FAMILY(write(nic, at, entry)); }
    GDA_INLINE static void ring(const Nic& nic, u64 end, u64 lastWqe) { GDA_BY_FAMILY(ring(nic, end, lastWqe)); }
    GDA_INLINE static Completion read(const Nic& nic, u64 at, u64 done) { return GDA_BY_FAMILY(read(nic, at, done)); }
    GDA_INLINE static void acknowledge(const Nic& nic, u64 at) { GDA_BY_FAMILY(acknowledge(nic, at)); }

    GDA_INLINE static void beforeDoorbell(Nic& nic, Batch batch, u64 number, u64 bytes, u64 bytesOfSecond) {
        GDA_BY_FAMILY(beforeDoorbell(nic, batch, number, bytes, bytesOfSecond));
    }
};

#undef GDA_BY_FAMILY

}  // namespace detail

template <u32 OPTIONS> struct BasicAnyQueue {
    static constexpr bool IS_MAPPED = false;

    GDA_INLINE static bool post(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        const QueuePair::Route route = loadConstant<true>(queuePair.route);
        if (route.kind == QueueKind::PROXY) {
            return ProxyQueue::post(queuePair, route, request, then);
        }
        Requests requests{{request, then}};
        return isMapped(route.kind) ? postMapped(queuePair, requests) : Direct::post(queuePair, requests);
    }

    GDA_COLD static bool await(QueuePair& queuePair, u64 mark) {
        QueueKind kind = loadConstant(queuePair.route).kind;
        return kind == QueueKind::PROXY ? ProxyQueue::await(queuePair, mark)
                : isMapped(kind)        ? MappedQueue::await(queuePair, mark)
                                        : Direct::await(queuePair, mark);
    }

    GDA_INLINE static bool flush(QueuePair& queuePair) {
        const QueuePair::Route route = loadConstant<true>(queuePair.route);
        u64 mark = queuePair.mark(), known = loadAcquire(&queuePair.completed.known);
        return route.kind == QueueKind::PROXY ? mark <= known || ProxyQueue::pollThenAwait(queuePair, route, mark)
                                              : await(queuePair, mark);
    }

    GDA_INLINE static void poll(QueuePair& queuePair) { Direct::poll(queuePair); }

private:
    using Direct = NicQueue<detail::AnyFormat, OPTIONS>;

    // For a kind that is not the proxy's.
    GDA_INLINE static bool isMapped(QueueKind kind) {
        if (kind != QueueKind::MAPPED && !detail::AnyFormat::serves(kind)) {
            trap();
        }
        return kind == QueueKind::MAPPED;
    }

    GDA_COLD static bool postMapped(QueuePair& queuePair, const Requests& requests) {
        return MappedQueue::post(queuePair, requests.both[0], requests.both[1]);
    }
};

using AnyQueue = BasicAnyQueue<0>;

template <u32 BEFORE, u32 OPTIONS> struct detail::WithOptions<BasicAnyQueue<BEFORE>, OPTIONS> {
    using Type = BasicAnyQueue<BEFORE | OPTIONS>;
};

// Starts the posts whose doorbell was deferred. Any thread may call it.
GDA_INLINE void ringDoorbell(QueuePair& queuePair) {
    if (detail::AnyFormat::serves(queuePair.route.kind)) {
        detail::NicState<detail::AnyFormat>::ringDeferred(queuePair.route);
    }
}

// Returns how many requests are sure to find room. A put with its signal takes two, or three with a read between.
GDA_INLINE u64 freeSlots(QueuePair& queuePair) {
    AnyQueue::poll(queuePair);
    u64 done = loadAcquire(&queuePair.completed.known), used = queuePair.mark() - done;
    return detail::AnyFormat::serves(queuePair.route.kind) ? queuePair.route.depth - smaller(used, queuePair.route.depth) : ~u64(0);
}

}  // namespace gda
