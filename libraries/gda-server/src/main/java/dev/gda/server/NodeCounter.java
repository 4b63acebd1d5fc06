package dev.gda.server;

/** What a node and its connections count. A node's figures include those of the connections that have ended. */
public enum NodeCounter {
    /** Gets that have succeeded; a list counts once. */
    GETS,
    PUTS,
    ATOMICS,
    BYTES_READ,
    BYTES_WRITTEN,
    /** Gets, puts and atomics that have failed, for any reason. */
    FAILED_TRANSFERS,
    /** Those of them whose remote buffer was closed. */
    CLOSED_BUFFER_TRANSFERS,
    /** Queue pairs that failed under a connection which went on. */
    QUEUE_PAIR_FAILURES,
    MESSAGES_SENT,
    MESSAGES_RECEIVED,
    REQUESTS_SENT,
    REQUESTS_RECEIVED,
    /** Requests of this end that failed or timed out. */
    FAILED_REQUESTS,
    /** How many there are now, like all that follow. */
    TRANSFERS_IN_FLIGHT,
    REQUESTS_IN_FLIGHT,
    /** The pairs of devices over which this end can transfer. */
    RAILS,
    /** Zero for a connection, like all that follow. */
    CONNECTIONS,
    BUFFERS,
    OPEN_FILES,
    /** The memory that the pool of small buffers has reserved. */
    POOL_BYTES
}
