package dev.gda.link;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One authenticated connection that carries whole messages, in order. A frame is a 4-byte length and that many bytes;
 * an empty one is a heartbeat. The public methods are for any thread; the rest run on its event loop's.
 */
public final class Link {
    public static final int MAX_MESSAGE = 64 << 20;

    private static final int READS_PER_TURN = 16;

    /** Called on the event loop's thread, so none of these may wait. An exception drops the link. */
    public interface Listener {
        /** The peer has proved that it holds the secret. */
        default void opened(Link link) {}

        void received(Link link, byte[] message);

        /** Called once for each link that was opened or that this end started, unless the event loop is closing. */
        void closed(Link link, String reason);

        /** Called after each burst of events and each wake-up: the place to send what was batched. */
        default void idle() {}
    }

    final SocketChannel channel;
    final boolean accepted;
    long handshakeStart = System.nanoTime();
    long lastHeard = handshakeStart;
    long lastSent = handshakeStart;
    long bytesSent;

    private final Consumer<Link> wantsWrite;
    private final InetSocketAddress remote;
    private final Handshake handshake;
    private final Queue<byte[]> messages = new ConcurrentLinkedQueue<>();
    private final Queue<byte[]> frames = new ArrayDeque<>();
    private final FrameReader reader = new FrameReader();
    private int sentOfFirst;
    private boolean inputEnded;
    private boolean outputEnded;
    private volatile @Nullable InetSocketAddress local;
    private volatile boolean trusted;
    private volatile boolean closing;
    private volatile boolean wrongSecret;

    Link(Consumer<Link> wantsWrite, SocketChannel channel, InetSocketAddress remote, Secret secret, boolean accepted) {
        this.wantsWrite = wantsWrite;
        this.channel = channel;
        this.remote = remote;
        this.accepted = accepted;
        this.handshake = new Handshake(secret, accepted, frames::add);
        handshake.start();
    }

    /** Queues a message, which must not be empty nor change. It goes out once the peer is trusted, unless the link ends. */
    public void send(byte[] message) {
        if (message.length == 0 || message.length > MAX_MESSAGE) {
            throw new IllegalArgumentException("A control message takes 1 to " + MAX_MESSAGE + " bytes, not "
                    + message.length + ". Move bulk data with puts and gets.");
        }
        messages.add(message);
        wantsWrite.accept(this);
    }

    /** Ends the link after the queued messages have gone out. */
    public void close() {
        closing = true;
        wantsWrite.accept(this);
    }

    public InetSocketAddress remoteAddress() {
        return remote;
    }

    /** Returns this end's address, once the link has opened: the one by which the peer's network reaches this host. */
    public InetSocketAddress localAddress() {
        return Objects.requireNonNull(local, "The link has not opened");
    }

    /** Returns whether the peer has proved that it holds the secret. */
    public boolean isTrusted() {
        return trusted;
    }

    /** Returns whether the link ended because the secrets differ, so that trying again is of no use. */
    public boolean hadWrongSecret() {
        return wrongSecret;
    }

    /** Tells whether the link has not opened, and nothing waits for it to. */
    boolean isUnused() {
        return !trusted && messages.isEmpty();
    }

    void heartbeat() {
        if (frames.isEmpty() && !outputEnded) {
            frames.add(new byte[0]);
            wantsWrite.accept(this);
        }
    }

    /** Reads through {@code scratch}, so that a burst of short frames takes one system call. */
    void read(Listener listener, ByteBuffer scratch) throws IOException {
        for (int turn = 0; turn < READS_PER_TURN && fill(scratch); turn++) {
            for (byte[] frame; (frame = reader.next(scratch, trusted ? MAX_MESSAGE : Handshake.MAX_FRAME)) != null; ) {
                if (!trusted) {
                    greet(frame, listener);
                } else if (frame.length > 0) {
                    listener.received(this, frame);
                }
            }
            if (scratch.limit() < scratch.capacity()) {
                return;
            }
        }
    }

    /**
     * Writes what fits in {@code scratch} and the socket. A failed write is not acted on: the peer's last messages may be
     * unread, and reading finds the end after them.
     */
    void write(SelectionKey key, ByteBuffer scratch) {
        if (!channel.isConnected()) {
            return;
        }
        boolean last = closing;
        while (trusted && !messages.isEmpty()) {
            frames.add(messages.remove());
        }
        try {
            if (!outputEnded && !frames.isEmpty()) {
                advance(channel.write(gather(scratch)));
            }
            if (last && !outputEnded && frames.isEmpty() && (trusted || messages.isEmpty())) {
                outputEnded = true;
                channel.shutdownOutput();
            }
        } catch (IOException peerGone) {
            outputEnded = true;
        }
        if (outputEnded) {
            frames.clear();
        }
        key.interestOps(
                frames.isEmpty()
                        ? SelectionKey.OP_READ
                        : SelectionKey.OP_WRITE | (inputEnded ? 0 : SelectionKey.OP_READ));
    }

    private void greet(byte[] frame, Listener listener) {
        local = (InetSocketAddress) channel.socket().getLocalSocketAddress();
        wantsWrite.accept(this);
        try {
            trusted = handshake.accept(frame);
        } catch (Handshake.WrongSecretException e) {
            wrongSecret = true;
            throw e;
        }
        if (trusted) {
            listener.opened(this);
        }
    }

    /** Returns whether anything came. */
    private boolean fill(ByteBuffer scratch) throws IOException {
        int count = channel.read(scratch.clear());
        if (count < 0 && trusted && !outputEnded && !(frames.isEmpty() && messages.isEmpty())) {
            inputEnded = true; // the peer still reads, so what is queued goes out first
        } else if (count < 0) {
            throw new EOFException("its connection closed");
        }
        if (count > 0) {
            lastHeard = System.nanoTime();
        }
        return scratch.flip().hasRemaining();
    }

    /** Copies the next bytes of the stream. {@code sentOfFirst} counts the first frame's header too. */
    private ByteBuffer gather(ByteBuffer scratch) {
        scratch.clear();
        int skip = Math.max(0, sentOfFirst - Integer.BYTES);
        for (byte[] frame : frames) {
            if (scratch.remaining() < Integer.BYTES) {
                break;
            }
            if (skip == 0) {
                scratch.putInt(frame.length);
            }
            scratch.put(frame, skip, Math.min(frame.length - skip, scratch.remaining()));
            skip = 0;
        }
        return scratch.flip().position(sentOfFirst <= Integer.BYTES ? sentOfFirst : 0);
    }

    private void advance(int written) {
        bytesSent += written;
        lastSent = written > 0 ? System.nanoTime() : lastSent;
        sentOfFirst += written;
        while (!frames.isEmpty() && sentOfFirst >= Integer.BYTES + frames.element().length) {
            sentOfFirst -= Integer.BYTES + frames.remove().length;
        }
    }
}
