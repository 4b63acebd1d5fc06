package dev.gda.ring;

/** One family's receive queue with its CQEs, which come in the order of posting. For one thread at a time. */
public interface ReceiveQueue {
    /** Writes a receive WQE, for which there is room. The NIC learns of it at {@link #ringDoorbell}. */
    void post(long address, int lkey, int bytes);

    /** Consumes the next CQE into {@code cqe}, or returns false if there is none. */
    boolean poll(ReceiveCqe cqe);

    /** Tells the NIC of the CQEs consumed, and then of the receives posted, so that theirs find room. */
    void ringDoorbell();
}
