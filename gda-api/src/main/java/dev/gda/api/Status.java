package dev.gda.api;

/** Why a posted operation failed. */
public enum Status {
    LOCAL_LENGTH("the length is more than the queue pair or the receive buffer takes"),
    LOCAL_OPERATION("the NIC rejected the request itself"),
    LOCAL_PROTECTION("the local key is wrong, or the local range is outside its region; check both against the Region"),
    LOCAL_ACCESS("the local region does not allow this access"),
    MEMORY_MANAGEMENT("the NIC could not bind or change a memory key"),
    FLUSHED("it was dropped because the queue pair had failed or was closed"),
    BAD_RESPONSE("the peer's NIC answered with something unexpected"),
    REMOTE_INVALID_REQUEST("the peer cannot do this operation, or the address is misaligned"),
    REMOTE_ACCESS("the remote key is wrong, the range is outside its region, the region lacks this right, or it was"
            + " deregistered; check them against the RemoteRegion"),
    REMOTE_OPERATION("the peer could not carry the operation out"),
    REMOTE_ABORT("the peer aborted the operation"),
    RETRIES_EXCEEDED("the peer does not answer; check that it is running and that the network reaches it"),
    RECEIVER_NOT_READY("the peer has no room for messages; it must call receive"),
    GENERAL("the provider reported an error that has no name here");

    private final String explanation;

    Status(String explanation) {
        this.explanation = explanation;
    }

    /** Returns the likely cause in words. */
    public String explanation() {
        return explanation;
    }
}
