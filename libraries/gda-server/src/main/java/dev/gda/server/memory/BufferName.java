package dev.gda.server.memory;

import dev.gda.api.Access;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.EnumSet;
import java.util.Set;

/**
 * What a buffer's descriptor holds. It names no device and no key, so it is good on any connection to the node.
 *
 * @param node differs each time a node is opened
 * @param id random, since whoever knows it has the rights
 * @param lead how far into a word of 8 bytes it starts
 * @param holdsWrites whether a put through a NIC needs a read behind it
 */
public record BufferName(long node, long id, long size, Set<Access> rights, Kind kind, int lead, boolean holdsWrites) {
    private static final String DIALECT = "node";

    /** What the memory is, as far as a peer must know. */
    public enum Kind {
        HOST,
        /** Host memory that peers on the same host map. */
        SHARED,
        FILE,
        GPU
    }

    public static BufferName read(byte[] descriptor) {
        WireReader in = Descriptor.REGION.open(DIALECT, descriptor);
        Set<Access> rights = EnumSet.noneOf(Access.class);
        for (Access right : Access.values()) {
            if (in.getBoolean()) {
                rights.add(right);
            }
        }
        BufferName name = new BufferName(
                in.getLong(),
                in.getLong(),
                in.getLong(0, Long.MAX_VALUE),
                Set.copyOf(rights),
                in.getEnum(Kind.class),
                in.getByte(),
                in.getBoolean());
        in.end();
        return name;
    }

    public byte[] toBytes() {
        WireWriter out = new WireWriter();
        for (Access right : Access.values()) {
            out.putBoolean(rights.contains(right));
        }
        return Descriptor.REGION.seal(
                DIALECT,
                out.putLong(node)
                        .putLong(id)
                        .putLong(size)
                        .putEnum(kind)
                        .putByte(lead)
                        .putBoolean(holdsWrites));
    }
}
