package dev.gda.api.wire;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;

/** Builds a descriptor or a control message, big-endian. {@code WireReader} reads it back. For one thread. */
public final class WireWriter {
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();

    /** Makes an empty writer. */
    public WireWriter() {}

    public WireWriter putByte(int value) {
        out.write(value);
        return this;
    }

    public WireWriter putBoolean(boolean value) {
        return putByte(value ? 1 : 0);
    }

    public WireWriter putInt(int value) {
        return putByte(value >> 24).putByte(value >> 16).putByte(value >> 8).putByte(value);
    }

    public WireWriter putLong(long value) {
        return putInt((int) (value >> 32)).putInt((int) value);
    }

    /** Writes the length, then the bytes. */
    public WireWriter putBytes(byte[] value) {
        putInt(value.length);
        out.writeBytes(value);
        return this;
    }

    public WireWriter putString(String value) {
        return putBytes(value.getBytes(StandardCharsets.UTF_8));
    }

    public WireWriter putEnum(Enum<?> value) {
        return putString(value.name());
    }

    public byte[] toBytes() {
        return out.toByteArray();
    }
}
