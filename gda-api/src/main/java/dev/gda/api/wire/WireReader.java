package dev.gda.api.wire;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/**
 * Reads what {@link WireWriter} wrote, trusting none of it: all damage ends in {@link IllegalArgumentException}. A form
 * with a range refuses a value outside it. For one thread.
 */
public final class WireReader {
    private final ByteBuffer in;
    private final String what;

    /** Reads {@code bytes}; errors call them {@code what}. */
    public WireReader(byte[] bytes, String what) {
        this.in = ByteBuffer.wrap(bytes);
        this.what = what;
    }

    /** Returns a value from 0 to 255. */
    public int getByte() {
        return need(1).get() & 0xff;
    }

    public boolean getBoolean() {
        return getByte() != 0;
    }

    public int getInt() {
        return need(Integer.BYTES).getInt();
    }

    public int getInt(int min, int max) {
        return (int) within(getInt(), min, max);
    }

    public long getLong() {
        return need(Long.BYTES).getLong();
    }

    public long getLong(long min, long max) {
        return within(getLong(), min, max);
    }

    /** Reads the number of items that follow, each of which takes a byte or more. */
    public int getCount() {
        int count = getInt(0, Integer.MAX_VALUE);
        need(count);
        return count;
    }

    public byte[] getBytes() {
        byte[] bytes = new byte[getCount()];
        in.get(bytes);
        return bytes;
    }

    public String getString() {
        return new String(getBytes(), StandardCharsets.UTF_8);
    }

    public <E extends Enum<E>> E getEnum(Class<E> type) {
        String name = getString();
        for (E constant : type.getEnumConstants()) {
            if (constant.name().equals(name)) {
                return constant;
            }
        }
        throw damaged("it names an unknown " + type.getSimpleName());
    }

    /** Checks that nothing is left. */
    public void end() {
        if (in.hasRemaining()) {
            throw damaged(in.remaining() + " bytes follow its end");
        }
    }

    /** Returns the exception to throw for damage that the caller has found. */
    public IllegalArgumentException damaged(String why) {
        return new IllegalArgumentException(
                "Not a valid " + what + ": " + why + ". Pass the bytes exactly as the peer made them.");
    }

    private long within(long value, long min, long max) {
        if (value < min || value > max) {
            throw damaged("it holds " + value + " where " + min + " to " + max + " is allowed");
        }
        return value;
    }

    private ByteBuffer need(int bytes) {
        if (in.remaining() < bytes) {
            throw damaged("it ends after " + in.limit() + " bytes");
        }
        return in;
    }
}
