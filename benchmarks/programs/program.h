/* What the C twins share. Each builds twice: on MPI, and with -DOPENSHMEM on OpenSHMEM. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "../peers/timing.h"

static int me, ranks;

static void *local(size_t bytes) { return memset(aligned_alloc(64, (bytes + 63) / 64 * 64), 0, bytes); }

#ifdef OPENSHMEM
#include <shmem.h>

/* Consecutive collectives take turns with two work areas. They are on the heap, which peers map, and statics are not. */
typedef struct {
    long sync[SHMEM_SYNC_SIZE];
    _Alignas(64) union { long l[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1]; double d[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1]; } in, out, work;
} Area;
static Area *areas;

static Area *next_area(void) {
    static int turn;
    return &areas[turn ^= 1];
}
static void barrier(void) { shmem_barrier_all(); }
static void *symmetric(size_t bytes) {
    void *block = memset(shmem_align(64, bytes), 0, bytes);
    barrier();
    return block;
}
static void join(void) {
    shmem_init();
    me = shmem_my_pe(), ranks = shmem_n_pes();
    areas = symmetric(2 * sizeof *areas);
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++) areas[0].sync[i] = areas[1].sync[i] = SHMEM_SYNC_VALUE;
    barrier();
}
static void leave(void) { shmem_finalize(); }
static long sum_of_all(long value) {
    Area *a = next_area();
    *a->in.l = value;
    shmem_long_sum_to_all(a->out.l, a->in.l, 1, 0, 0, ranks, a->work.l, a->sync);
    return *a->out.l;
}
static double max_of_all(double value) {
    Area *a = next_area();
    *a->in.d = value;
    shmem_double_max_to_all(a->out.d, a->in.d, 1, 0, 0, ranks, a->work.d, a->sync);
    return *a->out.d;
}
#else
#include <mpi.h>

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void *symmetric(size_t bytes) { return local(bytes); }
static void join(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}
static void leave(void) { MPI_Finalize(); }
static long sum_of_all(long value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return value;
}
static double max_of_all(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}
#endif
