package dev.gda.sim.queue;

import dev.gda.api.Status;

/** Something that a NIC reports by an error CQE, with the words that the CQE has no room for. */
public final class Fault extends Exception {
    private static final long serialVersionUID = 1;

    private final Status status;

    public Fault(Status status, String detail) {
        super(detail, null, false, false);
        this.status = status;
    }

    /** Software has broken the rules of a ring. */
    static Fault malformed(String detail) {
        return new Fault(Status.LOCAL_OPERATION, detail);
    }

    static void expect(long found, long expected, String field) throws Fault {
        if (found != expected) {
            throw malformed(field + " is " + hex(found) + " where " + hex(expected) + " is due");
        }
    }

    public static String hex(long value) {
        return "0x" + Long.toHexString(value);
    }

    public Status status() {
        return status;
    }

    public String detail() {
        return String.valueOf(getMessage());
    }
}
