package dev.gda.job.fabric;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;

/** What became of the try of a link, and in {@code detail} the error if it failed. */
public record LinkOutcome(Link link, Verdict verdict, String detail) {
    /** From one rank's NIC on a rail to another's, and there to host memory or to a GPU's. */
    public record Link(int from, int fromRail, int to, int toRail, boolean gpu) {}

    /** How far it got. */
    public enum Verdict {
        /** The target's NIC refuses the memory. */
        NOT_REGISTERED,
        UNREACHABLE,
        /** Writes and reads work. */
        NO_ATOMICS,
        WORKS
    }

    static LinkOutcome read(WireReader in) {
        Link link = new Link(in.getInt(), in.getInt(), in.getInt(), in.getInt(), in.getBoolean());
        return new LinkOutcome(link, in.getEnum(Verdict.class), in.getString());
    }

    void write(WireWriter out) {
        out.putInt(link.from).putInt(link.fromRail).putInt(link.to).putInt(link.toRail);
        out.putBoolean(link.gpu).putEnum(verdict).putString(detail);
    }

    public boolean carriesData() {
        return verdict == Verdict.NO_ATOMICS || verdict == Verdict.WORKS;
    }
}
