package dev.gda.cli.perf.timing;

import java.util.function.LongConsumer;

/**
 * What every rank does in one repeat.
 *
 * @param prepare makes fresh data from the repeat's seed; not timed
 * @param run does so many operations; give each test a method of its own, so that the JIT compiles it apart
 * @param check throws if that many operations did not leave the right data; not timed
 */
public record Workload(String name, Runnable prepare, LongConsumer run, LongConsumer check) {}
