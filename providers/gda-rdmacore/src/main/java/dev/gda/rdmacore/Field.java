package dev.gda.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.os.Libc;
import java.lang.foreign.MemorySegment;

/** An unsigned integer or a pointer in a C struct, in the host's byte order. Immutable. */
public record Field(int offset, int bytes) {
    /** Reads the field. */
    public long get(MemorySegment struct) {
        return switch (bytes) {
            case Byte.BYTES -> Byte.toUnsignedLong(struct.get(JAVA_BYTE, offset));
            case Short.BYTES -> Short.toUnsignedLong(struct.get(JAVA_SHORT, offset));
            case Integer.BYTES -> Integer.toUnsignedLong(struct.get(JAVA_INT, offset));
            default -> struct.get(JAVA_LONG, offset);
        };
    }

    /** Reads a field of up to 32 bits. */
    public int getInt(MemorySegment struct) {
        return (int) get(struct);
    }

    /** Reads from a struct that a library owns. */
    public long read(long struct) {
        return get(Libc.memoryAt(struct, offset + bytes));
    }

    /** Writes the low bytes of {@code value}. */
    public void set(MemorySegment struct, long value) {
        switch (bytes) {
            case Byte.BYTES -> struct.set(JAVA_BYTE, offset, (byte) value);
            case Short.BYTES -> struct.set(JAVA_SHORT, offset, (short) value);
            case Integer.BYTES -> struct.set(JAVA_INT, offset, (int) value);
            default -> struct.set(JAVA_LONG, offset, value);
        }
    }
}
