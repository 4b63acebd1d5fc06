package dev.gda.link;

import java.io.EOFException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * One authenticated connection that carries whole messages, in order. A frame is a 4-byte length and that many bytes;
 * an empty one is a heartbeat. The public methods are for any thread; the rest run on the {@link Switchboard}'s.
 */
public final class Link {
    public static final int MAX_MESSAGE = 64 << 20;

    private static final int FRAMES_PER_TURN = 64;

    final SocketChannel channel;
    final long createdAt = System.nanoTime();
    final boolean accepted;
    long lastHeard = createdAt;
    long lastSent = createdAt;

    private final Switchboard board;
    private final InetSocketAddress remote;
    private final Handshake handshake;
    private final Queue<byte[]> messages = new ConcurrentLinkedQueue<>();
    private final Queue<ByteBuffer> frames = new ArrayDeque<>();
    private final ByteBuffer header = ByteBuffer.allocate(Integer.BYTES);
    private @Nullable ByteBuffer body;
    private boolean outputEnded;
    private volatile boolean trusted;
    private volatile boolean closing;
    private volatile boolean wrongSecret;

    Link(Switchboard board, SocketChannel channel, InetSocketAddress remote, Secret secret, boolean accepted) {
        this.board = board;
        this.channel = channel;
        this.remote = remote;
        this.accepted = accepted;
        this.handshake = new Handshake(secret, accepted, this::queueFrame);
        handshake.start();
    }

    /** Queues a message, which must not be empty. It goes out once the peer is trusted, or never if the link ends. */
    public void send(byte[] message) {
        if (message.length == 0 || message.length > MAX_MESSAGE) {
            throw new IllegalArgumentException("A control message takes 1 to " + MAX_MESSAGE + " bytes, not "
                    + message.length + ". Move bulk data with puts and gets.");
        }
        messages.add(message);
        board.wantsWrite(this);
    }

    /** Ends the link after the queued messages have gone out. */
    public void close() {
        closing = true;
        board.wantsWrite(this);
    }

    public InetSocketAddress remoteAddress() {
        return remote;
    }

    /** Returns this end's address: the one by which the peer's network reaches this host. */
    public InetSocketAddress localAddress() {
        return (InetSocketAddress) channel.socket().getLocalSocketAddress();
    }

    /** Returns whether the peer has proved that it holds the secret. */
    public boolean isTrusted() {
        return trusted;
    }

    /** Returns whether the link ended because the secrets differ, so that trying again is of no use. */
    public boolean hadWrongSecret() {
        return wrongSecret;
    }

    void heartbeat() {
        if (frames.isEmpty() && !outputEnded) {
            queueFrame(new byte[0]);
            board.wantsWrite(this);
        }
    }

    void read(Switchboard.Listener listener) throws IOException {
        for (int turn = 0; turn < FRAMES_PER_TURN; turn++) {
            byte[] frame = nextFrame();
            if (frame == null) {
                return;
            }
            if (!trusted) {
                greet(frame, listener);
            } else if (frame.length > 0) {
                listener.received(this, frame);
            }
        }
    }

    /** A failed write is not acted on: the peer's last words may be unread, and reading finds the end after them. */
    void write(SelectionKey key) {
        if (!channel.isConnected()) {
            return;
        }
        boolean last = closing;
        while (trusted && !messages.isEmpty()) {
            queueFrame(messages.remove());
        }
        try {
            if (!outputEnded && !frames.isEmpty()) {
                List<ByteBuffer> batch = new ArrayList<>(frames);
                channel.write(batch.toArray(new ByteBuffer[0]));
                frames.removeIf(frame -> !frame.hasRemaining());
                lastSent = System.nanoTime();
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
        key.interestOps(SelectionKey.OP_READ | (frames.isEmpty() ? 0 : SelectionKey.OP_WRITE));
    }

    private void greet(byte[] frame, Switchboard.Listener listener) {
        board.wantsWrite(this);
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

    @SuppressWarnings("ByteBufferBackingArray") // allocated here, at its exact size
    private byte @Nullable [] nextFrame() throws IOException {
        ByteBuffer current = body;
        if (current == null) {
            if (!fill(header)) {
                return null;
            }
            int length = header.getInt(0);
            header.clear();
            if (length < 0 || length > (trusted ? MAX_MESSAGE : Handshake.MAX_FRAME)) {
                throw new IOException("it sent something that is not GDA's protocol");
            }
            current = ByteBuffer.allocate(length);
        }
        boolean whole = fill(current);
        body = whole ? null : current;
        return whole ? current.array() : null;
    }

    private boolean fill(ByteBuffer buffer) throws IOException {
        int count = buffer.hasRemaining() ? channel.read(buffer) : 0;
        if (count < 0) {
            throw new EOFException("its connection closed");
        }
        if (count > 0) {
            lastHeard = System.nanoTime();
        }
        return !buffer.hasRemaining();
    }

    private void queueFrame(byte[] frame) {
        frames.add(ByteBuffer.allocate(Integer.BYTES + frame.length)
                .putInt(frame.length)
                .put(frame)
                .flip());
    }
}
