// The headers, compiled for the CPU. Tests pass the structs as arrays of words.
#include <gda/channel.h>

#include <sched.h>
#include <time.h>

using namespace gda;

u64 gda::nanos() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

void gda::relax() { sched_yield(); }

// Takes: operation, local address and key, remote address and key, bytes, value, expected, fenced, counter + 1.
static Request requestOf(const u64* in) {
    return {Operation(in[0]), {in[1], u32(in[2])}, {in[3], u32(in[4])}, in[5], in[6], in[7], in[8] != 0, int(in[9]) - 1};
}

// Takes a request, and then: signalled, inline data, immediate, position. Returns bnxt's next packet number.
extern "C" u64 writeAndRing(const Nic* nic, const u64* in, u64 entries) {
    Wqe entry{requestOf(in), in[10] != 0, (const char*) in[11], u32(in[12])};
    u64 written = detail::AnyFormat::write(*nic, in[13], entry);
    detail::AnyFormat::ring(*nic, in[13] + entries, written);
    return nic->kind == BnxtFormat::KIND ? BnxtFormat::enter(*nic, 0, in[13], nic->parameters[BnxtFormat::NEXT_PSN], entry.request.bytes) : 0;
}

extern "C" void readAndAcknowledge(const Nic* nic, u64 position, u64 done, u64* out) {
    Completion found = detail::AnyFormat::read(*nic, position, done);
    out[0] = found.state, out[1] = found.done, out[2] = found.code;
    if (found.state != Completion::NOT_YET) {
        detail::AnyFormat::acknowledge(*nic, position + 1);
    }
}

extern "C" u64 post(QueuePair* queuePair, const u64* in) { return AnyQueue::post(*queuePair, requestOf(in)); }
extern "C" u64 quiet(QueuePair* queuePair) { return AnyQueue::await(*queuePair, queuePair->mark()); }

// Takes a Peer, and posts two values to it at once.
template <u32 OPTIONS> static u64 postTwo(detail::Peer* peer) {
    return With<AnyQueue, OPTIONS>::post(peer->data, Request::putValue(1, {}), Request::putValue(2, {}));
}

extern "C" u64 postWith(detail::Peer* peer, u64 options) {
    switch (options) {
        case DEFER_DOORBELL: return postTwo<DEFER_DOORBELL>(peer);
        case NOT_THREAD_SAFE: return postTwo<NOT_THREAD_SAFE>(peer);
        case SKIP_SLOT_CHECK: return postTwo<SKIP_SLOT_CHECK>(peer);
        case COMPLETION_FOR_EACH: return postTwo<COMPLETION_FOR_EACH>(peer);
        default: return postTwo<0>(peer);
    }
}

extern "C" void ringDeferred(detail::Peer* peer) { ringDoorbell(peer->data); }
extern "C" u64 slotsFree(detail::Peer* peer) { return freeSlots(peer->data); }

extern "C" u64 putAndSignal(detail::Peer* peer, u64 byNic) {
    return detail::Channel<AnyQueue>::postThenAtomic(*peer, Request::put({}, {}, 64), Request::atomicAdd({}, 1), byNic != 0);
}
