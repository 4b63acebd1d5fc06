package dev.gda.shm;

import dev.gda.api.Status;

/** Why a request cannot be carried out. It ends in a failed queue pair, and never reaches the caller itself. */
final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1;

    final Status status;
    final String detail;

    Refusal(Status status, String detail) {
        super(detail, null, false, false);
        this.status = status;
        this.detail = detail;
    }

    /** The text follows the peer's name. */
    static Refusal peerLost(String what) {
        return new Refusal(Status.RETRIES_EXCEEDED, what);
    }

    static Refusal deregistered(int key) {
        return new Refusal(Status.REMOTE_ACCESS, "the owner has deregistered the region of remote key " + key);
    }

    static Refusal cutShort() {
        return new Refusal(Status.LOCAL_PROTECTION, "the local memory is a mapped file that has been cut short");
    }

    static Refusal halted() {
        return new Refusal(Status.FLUSHED, "");
    }

    boolean isPeerLost() {
        return status == Status.RETRIES_EXCEEDED;
    }
}
