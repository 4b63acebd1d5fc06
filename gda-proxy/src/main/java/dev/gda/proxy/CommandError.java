package dev.gda.proxy;

/** Why a command failed, as the low byte of an error word gives it. */
public enum CommandError {
    OPERATION(1, "its operation is unknown"),
    FLAGS(2, "it has a flag that is unknown or does not suit its operation"),
    QUEUE_PAIR(3, "the ring has no such queue pair"),
    TAG(4, "its inline tag is wrong"),
    LENGTH(5, "its length is wrong"),
    COUNTER(6, "the ring has no such counter"),
    ALIGNMENT(7, "the addresses of an atomic must be multiples of 8"),
    NO_ATOMICS(8, "the device has no working atomics, and the proxy was not asked to emulate them"),
    LOCAL_ACCESS(9, "its local key or range is wrong"),
    REMOTE_ACCESS(10, "its remote key or range is wrong, or the region lacks the right"),
    FLUSHED(11, "another command had failed its queue pair"),
    CONNECTION(12, "its queue pair failed or was closed");

    private final int code;
    private final String explanation;

    CommandError(int code, String explanation) {
        this.code = code;
        this.explanation = explanation;
    }

    public int code() {
        return code;
    }

    public String explanation() {
        return explanation;
    }
}
