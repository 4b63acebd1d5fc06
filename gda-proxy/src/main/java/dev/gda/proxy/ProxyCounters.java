package dev.gda.proxy;

/**
 * What a proxy thread has done so far. The figures may lag by one batch.
 *
 * @param commands the commands taken from rings
 * @param batches the runs of commands taken together; each rings a queue pair's doorbell once
 * @param stalls how often a command had to stay in its ring, since it could not be posted yet
 * @param errors the commands that failed or were dropped, and the peers' messages that were refused
 * @param emulatedAtomics the atomics applied for peers
 */
public record ProxyCounters(long commands, long batches, long stalls, long errors, long emulatedAtomics) {}
