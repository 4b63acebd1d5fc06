/* The twin of Bfs.java. On MPI the exchange is an all-to-all of the counts, and one of the vertices. */
#define NAME "bfs"
#include "sized.h"

enum { DEGREE = 8, OWNER_SHIFT = 20, LINE_LONGS = 8 };

static int size, *edges, *frontier, *outbox, *inbox, *counts, *starts, *ends, *received_counts, *received_starts;
static char *seen;
static long *notices;

static void set_up(int vertices) {
    size = vertices;
    edges = local(4L * size * DEGREE), outbox = local(4L * size * DEGREE), frontier = local(4L * size), seen = local(size);
    counts = local(4L * ranks), starts = local(4L * ranks), ends = local(4L * ranks);
    received_counts = local(4L * ranks), received_starts = local(4L * ranks);
    inbox = symmetric(4L * ranks * size * DEGREE), notices = symmetric(8L * LINE_LONGS * ranks);
    uint64_t random = me + 1;
    for (int i = 0; i < size * DEGREE; i++) {
        int target = below(random = next_random(random), size * ranks);
        edges[i] = target / size << OWNER_SHIFT | target % size;
    }
}

static void tear_down(void) {}

static void bucket(int n, int *restrict count, int *restrict end, int *restrict out) {
    memset(count, 0, 4L * ranks);
    for (int i = 0; i < n; i++)
        for (int k = 0; k < DEGREE; k++) count[edges[frontier[i] * DEGREE + k] >> OWNER_SHIFT]++;
    for (int r = 0, sum = 0; r < ranks; sum += count[r++]) starts[r] = end[r] = sum;
    for (int i = 0; i < n; i++)
        for (int k = 0; k < DEGREE; k++) {
            int edge = edges[frontier[i] * DEGREE + k];
            out[end[edge >> OWNER_SHIFT]++] = edge & ((1 << OWNER_SHIFT) - 1);
        }
}

static void exchange(void) {
#ifdef OPENSHMEM
    static long stamp;
    int slot = size * DEGREE;
    stamp += 1L << 32;
    for (int r = 0; r < ranks; r++)
        if (counts[r]) shmem_int_put_nbi(inbox + me * slot, outbox + starts[r], counts[r], r);
    shmem_fence();
    for (int r = 0; r < ranks; r++) shmem_long_p(notices + me * LINE_LONGS, stamp + counts[r], r);
    for (int r = 0; r < ranks; r++) {
        shmem_long_wait_until(notices + r * LINE_LONGS, SHMEM_CMP_GE, stamp);
        received_counts[r] = notices[r * LINE_LONGS] - stamp, received_starts[r] = r * slot;
    }
#else
    MPI_Alltoall(counts, 1, MPI_INT, received_counts, 1, MPI_INT, MPI_COMM_WORLD);
    for (int r = 0, sum = 0; r < ranks; sum += received_counts[r++]) received_starts[r] = sum;
    MPI_Alltoallv(outbox, counts, starts, MPI_INT, inbox, received_counts, received_starts, MPI_INT, MPI_COMM_WORLD);
#endif
}

static int visit(char *restrict visited, int *restrict next) {
    int found = 0;
    for (int r = 0; r < ranks; r++)
        for (const int *v = inbox + received_starts[r], *end = v + received_counts[r]; v < end; v++)
            if (!visited[*v]) visited[*v] = 1, next[found++] = *v;
    return found;
}

static uint64_t play(long round) {
    uint64_t result = 0;
    int found = 0;
    memset(seen, 0, size);
    if (round % ranks == me) seen[frontier[found++] = round / ranks % size] = 1;
    for (long depth = 1, found_by_all = 1; found_by_all; depth++) {
        bucket(found, counts, ends, outbox);
        COMMUNICATE(exchange());
        found = visit(seen, frontier);
        for (int i = 0; i < found; i++) result += depth * (frontier[i] + 1);
        COMMUNICATE(found_by_all = sum_of_all(found));
    }
    return result;
}
