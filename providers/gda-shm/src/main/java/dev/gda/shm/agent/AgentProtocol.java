package dev.gda.shm.agent;

/**
 * What goes over the socket to a target's agent: a request's words, then a put's data. The agent answers with a verdict
 * and a result; for a get, also with the data and a second such answer.
 */
final class AgentProtocol {
    static final long OPCODE = 0;
    static final long KEY = 8;
    static final long SECRET_HIGH = 16;
    static final long SECRET_LOW = 24;
    static final long ADDRESS = 32;
    static final long BYTES = 40;
    static final long EXPECTED = 48;
    static final long VALUE = 56;
    static final long REQUEST_BYTES = 64;

    static final long VERDICT = 0;
    static final long RESULT = 8;
    static final long ANSWER_BYTES = 16;

    static final long DONE = 1;
    static final long DENIED = 2;

    private AgentProtocol() {}
}
