package dev.gda.server.request;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.link.FrameReader;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/**
 * Frames between two processes on one host, through a ring of bytes for each direction. A frame may be longer than the
 * ring. Any thread may send, and never waits; one thread reads, and sends what had to stay behind.
 */
final class SharedPipe {
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    // One direction. The counts are of bytes in all, and words with different writers sit two cache lines apart.
    private static final long WRITTEN = 0;
    private static final long READ = 128;
    private static final long WRITER_WAITS = 256;
    private static final int DATA = 4096;
    private static final int CAPACITY = 128 << 10;
    private static final int ONE_WAY = DATA + CAPACITY;
    static final long BYTES = 2 * ONE_WAY;

    private final MemorySegment out;
    private final MemorySegment in;
    private final ByteBuffer outData;
    private final ByteBuffer inData;
    private final Bell peer;
    private final FrameReader frames = new FrameReader();
    private long read;

    // Guarded by this.
    private final Queue<ByteBuffer> backlog = new ArrayDeque<>();
    private long written;
    private long knownRead;
    private boolean closed;
    private volatile boolean behind;

    SharedPipe(MemorySegment memory, boolean isClient, Bell peer) {
        this.out = memory.asSlice(isClient ? 0 : ONE_WAY, ONE_WAY);
        this.in = memory.asSlice(isClient ? ONE_WAY : 0, ONE_WAY);
        this.outData = out.asSlice(DATA).asByteBuffer();
        this.inData = in.asSlice(DATA).asByteBuffer();
        this.peer = peer;
    }

    synchronized void send(byte[] frame) {
        if (!closed) {
            backlog.add(ByteBuffer.allocate(Integer.BYTES).putInt(0, frame.length));
            backlog.add(ByteBuffer.wrap(frame));
            flush();
        }
    }

    /** Returns whether any of the backlog has found room. */
    boolean catchUp() {
        return behind && flush();
    }

    /** Tells whether {@link #next} has bytes to take. */
    boolean hasInput() {
        return (long) WORD.getVolatile(in, WRITTEN) != read;
    }

    /** Takes what has come of the next frame, and returns that if it is whole. */
    byte @Nullable [] next() {
        int start = (int) (read % CAPACITY);
        // Pairs with the store in flush: the bytes are visible first.
        int count = Math.clamp((long) WORD.getVolatile(in, WRITTEN) - read, 0, CAPACITY - start);
        byte[] frame = frames.next(inData.limit(start + count).position(start), RequestFrame.LONGEST);
        read += inData.position() - start;
        // The writer stores its flag and then loads this count, so one of us sees the other.
        WORD.setVolatile(in, READ, read);
        if ((long) WORD.getVolatile(in, WRITER_WAITS) != 0) {
            peer.ring();
        }
        return frame;
    }

    /** After this, no sender touches the memory. */
    synchronized void close() {
        closed = true;
        backlog.clear();
    }

    private synchronized boolean flush() {
        long before = written;
        fill();
        if (behind == backlog.isEmpty()) {
            behind = !behind;
            WORD.setVolatile(out, WRITER_WAITS, behind ? 1L : 0L);
            fill();
        }
        if (written != before) {
            WORD.setVolatile(out, WRITTEN, written);
            peer.ring();
        }
        return written != before;
    }

    private void fill() {
        for (ByteBuffer next; (next = backlog.peek()) != null; ) {
            if (written - knownRead == CAPACITY) {
                knownRead = Math.clamp((long) WORD.getVolatile(out, READ), knownRead, written);
            }
            int start = (int) (written % CAPACITY);
            int count = (int) Math.min(next.remaining(), Math.min(CAPACITY - start, CAPACITY - (written - knownRead)));
            if (count == 0) {
                return;
            }
            outData.put(start, next, next.position(), count);
            written += count;
            if (!next.position(next.position() + count).hasRemaining()) {
                backlog.remove();
            }
        }
    }
}
