package dev.gda.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** One of a port's addresses: an entry of its GID table, with the 128 bits as two big-endian halves. */
record Gid(int index, Type type, long high, long low) {
    private static final ValueLayout.OfLong HALF = JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    private static final long IPV4_MAPPED = 0xffff;
    private static final long IPV4_LINK_LOCAL_PREFIX = 0xa9fe;
    private static final long IPV6_LINK_LOCAL_PREFIX = 0xfe80 >> 6;

    /** Best first. */
    enum Type {
        INFINIBAND,
        ROCE_V2,
        ROCE_V1
    }

    /** Best first. */
    enum Family {
        IPV4,
        IPV6,
        IPV4_LINK_LOCAL,
        IPV6_LINK_LOCAL
    }

    static Gid read(int index, Type type, MemorySegment struct, long offset) {
        return new Gid(index, type, struct.get(HALF, offset), struct.get(HALF, offset + Long.BYTES));
    }

    void write(MemorySegment struct, long offset) {
        struct.set(HALF, offset, high);
        struct.set(HALF, offset + Long.BYTES, low);
    }

    /** An unused entry is zero, or on InfiniBand just the subnet's prefix. */
    boolean isEmpty() {
        return low == 0 && (high == 0 || type == Type.INFINIBAND || family() == Family.IPV6_LINK_LOCAL);
    }

    Family family() {
        if (high == 0 && low >>> 32 == IPV4_MAPPED) {
            return (low >>> 16 & 0xffff) == IPV4_LINK_LOCAL_PREFIX ? Family.IPV4_LINK_LOCAL : Family.IPV4;
        }
        return high >>> 54 == IPV6_LINK_LOCAL_PREFIX ? Family.IPV6_LINK_LOCAL : Family.IPV6;
    }

    boolean isIpv4() {
        return family() == Family.IPV4 || family() == Family.IPV4_LINK_LOCAL;
    }

    int commonPrefixBits(Gid other) {
        return high != other.high
                ? Long.numberOfLeadingZeros(high ^ other.high)
                : Long.SIZE + Long.numberOfLeadingZeros(low ^ other.low);
    }

    @Override
    public String toString() {
        byte[] bytes =
                ByteBuffer.allocate(2 * Long.BYTES).putLong(high).putLong(low).array();
        try {
            return InetAddress.getByAddress(bytes).getHostAddress() + " (" + type + ", index " + index + ")";
        } catch (UnknownHostException wrongLength) {
            throw new AssertionError(wrongLength);
        }
    }
}
