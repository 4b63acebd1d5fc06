/* The twin of IntSort.java. On MPI it uses a window, with passive synchronisation. */
#define NAME "int_sort"
#include "sized.h"

enum { COUNTER_BYTES = 64 };

static int size, shift, *keys, *outbox, *ends, *places, *sorted;
static long inbox_bytes;
static char *window; /* twice: a counter, then an inbox */
static uint64_t state;
#ifndef OPENSHMEM
static MPI_Win win;
#endif

static void set_up(int keys_each) {
    size = keys_each, shift = 31 - __builtin_clz(size), state = me + 1;
    keys = local(4L * size), outbox = local(4L * size), sorted = local(4L * size * ranks);
    ends = local(4L * ranks), places = local(4L << shift);
    inbox_bytes = COUNTER_BYTES + (4L * size * ranks + 63) / 64 * 64;
#ifdef OPENSHMEM
    window = symmetric(2 * inbox_bytes);
#else
    MPI_Win_allocate(2 * inbox_bytes + 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window, &win);
    memset(window, 0, 2 * inbox_bytes);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    barrier();
#endif
}

static void tear_down(void) {
#ifndef OPENSHMEM
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
#endif
}

static void starts_from_counts(int *counts, int length) {
    for (int i = 0, sum = 0; i < length; i++) {
        int count = counts[i];
        counts[i] = sum, sum += count;
    }
}

static void draw_and_bucket(int n, int bits, int *restrict drawn, int *restrict out, int *restrict end) {
    uint64_t random = state;
    memset(end, 0, 4L * ranks);
    for (int i = 0, range = ranks << bits; i < n; i++) {
        drawn[i] = below(random = next_random(random), range);
        end[drawn[i] >> bits]++;
    }
    state = random;
    starts_from_counts(end, ranks);
    for (int i = 0; i < n; i++) out[end[drawn[i] >> bits]++] = drawn[i];
}

static void exchange(long at) {
    for (int i = 1; i <= ranks; i++) {
        int to = (me + i) % ranks, start = to ? ends[to - 1] : 0;
        long count = ends[to] - start, place;
#ifdef OPENSHMEM
        place = shmem_long_atomic_fetch_add((long *)(window + at), count, to);
        shmem_putmem_nbi(window + at + COUNTER_BYTES + 4 * place, outbox + start, 4 * count, to);
#else
        MPI_Fetch_and_op(&count, &place, MPI_LONG, to, at, MPI_SUM, win);
        MPI_Win_flush_local(to, win);
        MPI_Put(outbox + start, count, MPI_INT, to, at + COUNTER_BYTES + 4 * place, count, MPI_INT, win);
#endif
    }
#ifndef OPENSHMEM
    MPI_Win_flush_all(win);
#endif
    barrier();
}

static uint64_t sort(const int *restrict inbox, int n, int mask, int *restrict place, int *restrict out) {
    memset(place, 0, 4L * (mask + 1));
    for (int i = 0; i < n; i++) place[inbox[i] & mask]++;
    starts_from_counts(place, mask + 1);
    for (int i = 0; i < n; i++) out[place[inbox[i] & mask]++] = inbox[i];
    uint32_t sum = 0;
    for (int i = 0; i < n; i++) sum += out[i] ^ i;
    return sum;
}

static uint64_t play(long round) {
    long at = (round & 1) * inbox_bytes, *counter = (long *)(window + at);
    draw_and_bucket(size, shift, keys, outbox, ends);
    COMMUNICATE(exchange(at));
    int received = *counter;
    *counter = 0;
    return sort((int *)(window + at + COUNTER_BYTES), received, (1 << shift) - 1, places, sorted);
}
