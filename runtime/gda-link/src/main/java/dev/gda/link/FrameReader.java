package dev.gda.link;

import dev.gda.api.GdaException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Cuts a stream of bytes into frames, each a big-endian 4-byte length and that many bytes. One thread at a time. */
public final class FrameReader {
    private int length;
    private int headerBytes;
    private byte @Nullable [] frame;
    private int filled;

    /**
     * Takes bytes up to the end of the next frame and returns that, or takes all and returns null.
     *
     * @throws GdaException if the frame is longer than {@code longest}
     */
    public byte @Nullable [] next(ByteBuffer in, int longest) {
        byte[] current = frame;
        if (current == null) {
            for (; headerBytes < Integer.BYTES; headerBytes++) {
                if (!in.hasRemaining()) {
                    return null;
                }
                length = length << Byte.SIZE | Byte.toUnsignedInt(in.get());
            }
            if (length < 0 || length > longest) {
                throw new GdaException("it sent something that is not GDA's protocol");
            }
            current = new byte[length];
            headerBytes = 0;
            filled = 0;
        }
        int count = Math.min(in.remaining(), current.length - filled);
        in.get(current, filled, count);
        filled += count;
        frame = filled < current.length ? current : null;
        return frame == null ? current : null;
    }
}
