/* The main of a twin that has a size and a number of rounds. The twin defines NAME first.
 *
 *   SIZE ROUNDS  Prints the result, the time of the rounds, and the share of it that went on communication.
 *   trial        Tries growing sizes, and prints for each: trial, size, ns for a round, share. Then its own time.
 *
 * Communication is the time inside the library's calls, waits included, of all ranks. It is clocked in one round of 31,
 * so that the clock does not slow the program.
 */
#include "program.h"

static void set_up(int size);
static uint64_t play(long round); /* returns this rank's part of the result */
static void tear_down(void);

static int clocked;
static double communicating;

#define COMMUNICATE(...) \
    do { if (clocked) communicating -= now(); __VA_ARGS__; if (clocked) communicating += now(); } while (0)

static uint64_t next_random(uint64_t state) { return state * 6364136223846793005u + 1442695040888963407u; }
static int below(uint64_t random, int bound) { return (random >> 32) * bound >> 32; }

typedef struct { long result; double ns, share; } Outcome;

static Outcome run(long from, long rounds) {
    uint64_t result = 0;
    double in_clocked_rounds = communicating = 0, start = now();
    for (long round = from; round < from + rounds; round++) {
        clocked = (round - from) % 31 == 0;
        if (clocked) in_clocked_rounds -= now();
        result += play(round);
        if (clocked) in_clocked_rounds += now();
    }
    result = sum_of_all(result);
    double ns = max_of_all(now() - start), part = sum_of_all(communicating);
    return (Outcome){result, ns, 100 * part / sum_of_all(in_clocked_rounds)};
}

enum { SAMPLES = 7, SAMPLE_NS = 10000000 };

/* Takes medians: one rank's pause is the others' wait, so a disturbed sample makes too large a size look half communication. */
static void trial(void) {
    double start = now();
    for (int size = 16, past_half = 0; size < 20000 && past_half < 3; size += size / 4) {
        if (size < ranks) continue;
        set_up(size);
        run(0, 8);
        long rounds = 1 + SAMPLE_NS / (run(8, 32).ns / 32);
        double ns[SAMPLES], shares[SAMPLES];
        for (int i = 0; i < SAMPLES; i++) {
            Outcome o = run(40 + i * rounds, rounds);
            ns[i] = o.ns / rounds, shares[i] = o.share;
        }
        double share = median(shares, SAMPLES);
        if (me == 0) printf("trial\t%d\t%.1f\t%.0f\n", size, median(ns, SAMPLES), share);
        past_half += share < 50 || rounds < 10;
        tear_down();
    }
    if (me == 0) printf(NAME "\t0\t%.0f\tns\n", now() - start);
}

int main(int argc, char **argv) {
    join();
    if (argc == 3) {
        set_up(atoi(argv[1]));
        barrier();
        Outcome o = run(0, atol(argv[2]));
        if (me == 0) printf("result\t0\t%ld\t-\n" NAME "\t0\t%.0f\tns\n" NAME "_share\t0\t%.0f\t%%\n", o.result, o.ns, o.share);
        tear_down();
    } else {
        trial();
    }
    leave();
}
