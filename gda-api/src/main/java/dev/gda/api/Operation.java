package dev.gda.api;

/** What a post asks for. */
public enum Operation {
    PUT,
    GET,
    ATOMIC_ADD,
    ATOMIC_COMPARE_SWAP,
    SEND,
    RECEIVE
}
