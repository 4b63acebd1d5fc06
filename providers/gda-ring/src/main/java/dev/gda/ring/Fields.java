package dev.gda.ring;

import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/** The fields of ring entries, by byte order. None is checked for alignment, which some formats do not have. Immutable. */
public final class Fields {
    public static final ValueLayout.OfInt BE32 = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    public static final ValueLayout.OfLong BE64 = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    public static final ValueLayout.OfInt LE32 = ValueLayout.JAVA_INT_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    public static final ValueLayout.OfLong LE64 = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);

    /** Payload, which is stored as it is. */
    public static final ValueLayout.OfLong HOST64 = ValueLayout.JAVA_LONG_UNALIGNED;

    private Fields() {}

    /** Joins two 32-bit fields, so that one store writes both. */
    public static long pair(int high, int low) {
        return (long) high << Integer.SIZE | Integer.toUnsignedLong(low);
    }
}
