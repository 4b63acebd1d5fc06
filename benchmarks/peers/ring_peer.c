/* A minimal producer and consumer on the proxy's ring layout (docs/proxy.md), as two threads on two cores.
 * Prints test<TAB>bytes<TAB>value<TAB>unit. peer.h defines the timing. One operation is:
 *
 * proxy_rate   64 inline puts of 8 fresh bytes to dst[0..63], each published by itself, in a ring of 512 slots, as
 *              a default queue pair has. A repeat ends once the consumer has carried out the last. Mops/s.
 *
 * The consumer checks the header, the key and the range, stores the word, and reports once for each batch.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include "peer.h"

enum { SLOTS = 512, WINDOW = 64, BATCH = 256, KEY = 7 };
static const uint64_t LONG_PUT = 3 | 0xd1ull << 32 | 8ull << 40;

typedef struct {
    _Atomic uint64_t sequence;
    uint64_t header, remote_address;
    uint32_t remote_key, local_key;
    uint64_t data[6], local_address, length, operand, compare, reserved[2];
} Command;
_Static_assert(sizeof(Command) == 128, "a command has 128 bytes");

static _Alignas(4096) struct {
    _Alignas(128) char sizes[128];
    _Alignas(128) _Atomic uint64_t tail;
    _Alignas(128) _Atomic uint64_t abort;
    _Alignas(128) _Atomic uint64_t completed;
    _Alignas(128) Command slots[SLOTS];
} ring;
static _Alignas(4096) uint64_t words[512];
static _Alignas(128) uint64_t written;
static cpu_set_t allowed;

static void barrier(void) {}
static double from_rank0(double value) { return value; }

static void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void bind_to(int nth) {
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        }
    }
}

static void *consume(void *unused) {
    bind_to(1);
    for (uint64_t tail = 0; !atomic_load_explicit(&ring.abort, memory_order_relaxed);) {
        uint64_t first = tail;
        for (; tail - first < BATCH; tail++) {
            Command *command = &ring.slots[tail % SLOTS];
            if (atomic_load_explicit(&command->sequence, memory_order_acquire) != tail + 1) break;
            uint64_t offset = command->remote_address - (uintptr_t)words;
            CHECK(command->header == LONG_PUT && command->remote_key == KEY && offset <= 8 * (WINDOW - 1));
            memcpy((char *)words + offset, command->data, 8);
        }
        if (tail == first) {
            relax();
            continue;
        }
        atomic_store_explicit(&ring.tail, tail, memory_order_release);
        atomic_store_explicit(&ring.completed, tail, memory_order_release);
    }
    return NULL;
}

static void proxy_rate(long n) {
    uint64_t sequence = written, tail = written, first = word(0, 0);
    for (long i = 0; i < n * WINDOW; i++) {
        while (sequence - tail == SLOTS) {
            tail = atomic_load_explicit(&ring.tail, memory_order_acquire);
            if (sequence - tail == SLOTS) relax();
        }
        Command *command = &ring.slots[sequence % SLOTS];
        command->header = LONG_PUT;
        command->remote_address = (uintptr_t)&words[i % WINDOW];
        command->remote_key = KEY;
        command->data[0] = first + i;
        atomic_store_explicit(&command->sequence, ++sequence, memory_order_release);
    }
    while (atomic_load_explicit(&ring.completed, memory_order_acquire) != sequence) relax();
    written = sequence;
}

static void proxy_rate_check(long n) {
    for (int k = 0; k < WINDOW; k++) CHECK(words[k] == word(0, (n - 1) * WINDOW + k));
}

int main(int argc, char **argv) {
    pthread_t consumer;
    wanted = argv + 1;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) >= 2);
    CHECK(pthread_create(&consumer, NULL, consume, NULL) == 0);
    bind_to(0);
    measure((Test){"proxy_rate", NULL, proxy_rate, proxy_rate_check}, 8, WINDOW * 1e3, "Mops/s");
    atomic_store(&ring.abort, 1);
    return pthread_join(consumer, NULL);
}
