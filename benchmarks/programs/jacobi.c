/* The twin of Jacobi.java. */
#define NAME "jacobi"
#include <math.h>
#include "sized.h"

static int side, rows, rows_above;
static double *grids[2];
static long *from_above, *from_below;

static int rows_of(int rank) { return side * (rank + 1L) / ranks - side * (long)rank / ranks; }

static void set_up(int size) {
    side = size, rows = rows_of(me), rows_above = rows_of(me - 1);
    for (int i = 0; i < 2; i++) grids[i] = symmetric((side / ranks + 3L) * side * sizeof(double));
    from_above = symmetric(64), from_below = symmetric(64);
}

static double relax(const double *restrict from, double *restrict to) {
    double change = 0;
    for (long row = side; row <= (long)rows * side; row += side)
#pragma omp simd reduction(max : change)
        for (long at = row + 1; at < row + side - 1; at++) {
            to[at] = (from[at - 1] + from[at + 1] + from[at - side] + from[at + side]) * 0.25;
            double difference = fabs(to[at] - from[at]);
            change = difference > change ? difference : change;
        }
    return change;
}

static void exchange(double *grid, long step) {
    double *first = grid + side, *last = grid + rows * side;
#ifdef OPENSHMEM
    if (me > 0) shmem_double_put_nbi(grid + (rows_above + 1) * side, first, side, me - 1);
    if (me < ranks - 1) shmem_double_put_nbi(grid, last, side, me + 1);
    shmem_fence();
    if (me > 0) shmem_long_p(from_below, step, me - 1);
    if (me < ranks - 1) shmem_long_p(from_above, step, me + 1);
    if (me > 0) shmem_long_wait_until(from_above, SHMEM_CMP_GE, step);
    if (me < ranks - 1) shmem_long_wait_until(from_below, SHMEM_CMP_GE, step);
#else
    int above = me > 0 ? me - 1 : MPI_PROC_NULL, under = me < ranks - 1 ? me + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Irecv(grid, side, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, requests);
    MPI_Irecv(last + side, side, MPI_DOUBLE, under, 0, MPI_COMM_WORLD, requests + 1);
    MPI_Isend(first, side, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, requests + 2);
    MPI_Isend(last, side, MPI_DOUBLE, under, 0, MPI_COMM_WORLD, requests + 3);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
#endif
}

static uint64_t play(long round) {
    double *from = grids[round & 1], *to = grids[~round & 1];
    for (int x = 0; me == 0 && x < side; x++) from[x] = 100 + round % 64;
    double change = relax(from, to);
    COMMUNICATE(exchange(to, round + 1), change = max_of_all(change));
    union { double d[2]; uint64_t bits[2]; } seen = {{change, to[rows * side + side / 2]}};
    return seen.bits[0] + seen.bits[1];
}

static void tear_down(void) {}
