package dev.gda.shm.region;

import dev.gda.api.Status;

/** Why a request cannot be carried out. It ends in a failed queue pair, and never reaches the caller itself. */
public final class RequestError extends RuntimeException {
    private static final long serialVersionUID = 1;

    public final Status status;
    public final String detail;

    public RequestError(Status status, String detail) {
        super(detail, null, false, false);
        this.status = status;
        this.detail = detail;
    }

    /** Takes any other exception for a fault of the request's local memory. */
    public static RequestError of(RuntimeException e) {
        return e instanceof RequestError error
                ? error
                : new RequestError(Status.LOCAL_PROTECTION, String.valueOf(e.getMessage()));
    }

    /** The text follows the peer's name. */
    public static RequestError peerLost(String what) {
        return new RequestError(Status.RETRIES_EXCEEDED, what);
    }

    public static RequestError deregistered(int key) {
        return new RequestError(Status.REMOTE_ACCESS, "the owner has deregistered the region of rkey " + key);
    }

    public static RequestError localMemoryGone() {
        return new RequestError(
                Status.LOCAL_PROTECTION, "the local region was closed, or is a mapped file that has been cut short");
    }

    public static RequestError halted() {
        return new RequestError(Status.FLUSHED, "");
    }

    public boolean isPeerLost() {
        return status == Status.RETRIES_EXCEEDED;
    }
}
