package dev.gda.api;

/**
 * What a queue pair has done so far. Read from another thread, the figures may lag.
 *
 * @param requests the requests written, each piece of a split transfer included
 * @param doorbells how often the doorbell was rung
 * @param stalls how often a post found the queue full
 * @param failed whether the queue pair has failed
 */
public record QueuePairCounters(long requests, long doorbells, long stalls, boolean failed) {}
