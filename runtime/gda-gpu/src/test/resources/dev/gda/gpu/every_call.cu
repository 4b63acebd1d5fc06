// Names every call once, so that a compiler must translate it.
#include <gda/gin.h>
#include <gda/shmem.h>

extern "C" __global__ void everyCall(gda::Gin gin, gda::Window w, gda::Shmem shmem, gda::u64* words, int peer) {
    gin.block().put(peer, w, 0, w, 8, words[0], 0, 1, 0);
    gin.warp().put(peer, w, 0, w, 8, words[0], w, 16);
    gin.putFromGrid(peer, w, 0, w, 8, words[0]);
    gin.lanes().putValue(peer, w, 8 * gda::lane(), 1, 4, 0);
    gin.get(peer, w, 0, w, 8, 8);
    gin.signal(peer, 0);
    gin.signal(peer, w, 0);
    gin.waitSignal(0, gin.readSignal(1));
    gin.waitSignal(w, 0, gin.readSignal(w, 8));
    gin.waitCounter(0, gin.readCounter(1));
    gin.resetSignal(0);
    gin.resetSignal(w, 0);
    gin.resetCounter(0);
    gin.waitUntil([&] { return gda::loadAcquire(words) != 0; });
    gin.with<gda::DEFER_DOORBELL | gda::NOT_THREAD_SAFE | gda::SKIP_SLOT_CHECK | gda::COMPLETION_FOR_EACH>().putValue(
            peer, w, 0, gda::freeSlots(gin.queuePair(peer)));
    gin.ringDoorbells();
    gin.flush();
    gin.barrier();

    shmem.warp().put(words, words + 1, 8, peer);
    shmem.get(words, words + 1, 8, peer);
    shmem.putSignal(words, words + 1, 8, words + 2, 1, gda::SignalOp::ADD, peer);
    shmem.putValue((float*) words, shmem.getValue((float*) shmem.mapped(words, shmem.myPe()), peer), peer);
    shmem.atomicAdd(words, shmem.atomicFetchAdd(words, 1, peer), peer);
    shmem.atomicCompareSwap(words, 0, shmem.atomicSwap((int*) words, 1, peer), peer);
    shmem.waitUntil(words, gda::Compare::GE, shmem.test(words, gda::Compare::NE, 0));
    shmem.signal(words, shmem.readSignal(words + 1), gda::SignalOp::SET, peer);
    shmem.atomicUpdate(words, gda::AtomicOp::XOR, 1, peer);
    shmem.fence();
    shmem.barrierAll();
}

template <class Queue> __device__ void putAndWait(gda::QueuePair& queuePair, gda::Window w) {
    Queue::post(queuePair, gda::Request::put(w.here(0, 0), w.there(0, 0), 8));
    Queue::await(queuePair, queuePair.mark());
}

extern "C" __global__ void chosenAtCompileTime(gda::BasicGin<gda::MappedQueue> gin, gda::Window w) {
    gin.putValue(0, w, 0, 1);
    putAndWait<gda::ProxyQueue>(gin.queuePair(0), w);
    putAndWait<gda::With<gda::Mlx5Queue, gda::DEFER_DOORBELL>>(gin.queuePair(0), w);
    putAndWait<gda::BnxtQueue>(gin.queuePair(0), w);
    putAndWait<gda::IonicQueue>(gin.queuePair(0), w);
}
