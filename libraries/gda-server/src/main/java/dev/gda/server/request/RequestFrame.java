package dev.gda.server.request;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** A request or its answer on the wire: the channel, the kind, the request's number, its limit in nanoseconds, and a body. */
public final class RequestFrame {
    public static final int LONGEST_BODY = 16 << 20;

    static final byte REQUEST = 1;
    static final byte REPLY = 2;
    static final byte FAILURE = 3;
    static final byte EXPIRED = 4;

    private static final int KIND = 1;
    private static final int ID = 2;
    private static final int LIMIT = 10;
    private static final int BODY = 18;
    static final int LONGEST = BODY + LONGEST_BODY;

    private RequestFrame() {}

    public static boolean isRequest(byte[] frame) {
        return kind(frame) == REQUEST;
    }

    static void requireFits(byte[] body, String what) {
        if (body.length > LONGEST_BODY) {
            throw new IllegalArgumentException("A " + what + " takes at most " + LONGEST_BODY + " bytes, not "
                    + body.length + ". Move bulk data with puts and gets.");
        }
    }

    static byte[] of(byte channel, byte kind, long id, long limit, byte[] body) {
        byte[] frame = new byte[BODY + body.length];
        ByteBuffer.wrap(frame).put(channel).put(kind).putLong(id).putLong(limit).put(body);
        return frame;
    }

    static byte kind(byte[] frame) {
        return frame[KIND];
    }

    static long id(byte[] frame) {
        return ByteBuffer.wrap(frame).getLong(ID);
    }

    static long limit(byte[] frame) {
        return ByteBuffer.wrap(frame).getLong(LIMIT);
    }

    static byte[] body(byte[] frame) {
        return Arrays.copyOfRange(frame, BODY, frame.length);
    }
}
