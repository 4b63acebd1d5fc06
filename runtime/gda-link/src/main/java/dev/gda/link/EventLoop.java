package dev.gda.link;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.SequencedSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One thread that serves any number of {@link Link}s: it accepts, authenticates, sends heartbeats and drops the silent.
 * A stranger costs a socket and a few hundred bytes for a limited time, and the listener never hears of it.
 */
public final class EventLoop implements AutoCloseable {
    /** The most accepted connections that have not proved themselves yet; a newer one pushes the oldest out. */
    public static final int MAX_STRANGERS = 256;

    /** How long an accepted connection has to prove itself, unless the liveness limit is longer. */
    public static final Duration HANDSHAKE_LIMIT = Duration.ofSeconds(10);

    private static final Logger LOG = LoggerFactory.getLogger(EventLoop.class);
    private static final int BACKLOG = 4096;
    private static final int ACCEPTS_PER_TURN = 32;
    private static final long LONGEST_TICK_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long SHORTEST_TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long AWAKE_NANOS = TimeUnit.MICROSECONDS.toNanos(50);
    private static final int SCRATCH_BYTES = 64 * 1024;

    /** How long closing waits for a silent peer's end. */
    private static final long LINGER_NANOS = TimeUnit.MILLISECONDS.toNanos(500);

    /** The same where much may still be under way: a peer that is reading it sends a heartbeat within this time. */
    private static final long BULK_LINGER_NANOS = 3 * LONGEST_TICK_NANOS;

    private final Secret secret;
    private final Link.Listener listener;
    private final long livenessNanos;
    private final long tickNanos;
    private final Selector selector;
    private final Thread thread;
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final Set<Link> wantWrite = ConcurrentHashMap.newKeySet();
    private final Set<Closeable> sockets = ConcurrentHashMap.newKeySet();
    private final Set<Link> links = new LinkedHashSet<>();
    private final SequencedSet<Link> strangers = new LinkedHashSet<>();
    private final ByteBuffer scratch = ByteBuffer.allocateDirect(SCRATCH_BYTES);
    private long awakeUntil = System.nanoTime();
    private volatile boolean closing;

    /** Starts the thread. A peer that is silent for {@code liveness} is dropped; zero means never. */
    public EventLoop(String threadName, Secret secret, Duration liveness, Link.Listener listener) {
        this.secret = secret;
        this.listener = listener;
        this.livenessNanos = liveness.isZero() ? Long.MAX_VALUE : Waiter.nanos(liveness);
        this.tickNanos = Math.clamp(livenessNanos / 8, SHORTEST_TICK_NANOS, LONGEST_TICK_NANOS);
        try {
            selector = Selector.open();
        } catch (IOException e) {
            throw outOfSockets(e);
        }
        thread = Thread.ofPlatform().name(threadName).daemon().start(this::run);
    }

    /** Accepts links at {@code address}, and returns it with the port filled in. */
    public InetSocketAddress listen(InetSocketAddress address) {
        return listen(address, "Give an address of this host, and a free port.");
    }

    /** As the shorter form; {@code cure} tells the user how to choose another address. */
    public InetSocketAddress listen(InetSocketAddress address, String cure) {
        ServerSocketChannel server;
        try {
            server = own(ServerSocketChannel.open());
        } catch (IOException e) {
            throw outOfSockets(e);
        }
        try {
            server.setOption(StandardSocketOptions.SO_REUSEADDR, true);
            server.bind(address, BACKLOG).configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
            wake();
            return new InetSocketAddress(address.getAddress(), server.socket().getLocalPort());
        } catch (IOException e) {
            discard(server);
            throw new GdaException(
                    "Cannot listen on " + Addresses.format(address) + ": " + e.getMessage() + ". " + cure, e);
        }
    }

    /** Starts to connect, and returns at once. A failure arrives as {@link Link.Listener#closed}. */
    public Link connect(InetSocketAddress address) {
        Link link;
        try {
            link = new Link(this::wantsWrite, own(SocketChannel.open()), address, secret, false);
        } catch (IOException e) {
            throw outOfSockets(e);
        }
        tasks.add(() -> attempt(link, () -> {
            SelectionKey key = adopt(link);
            key.interestOps(link.channel.connect(address) ? SelectionKey.OP_READ : SelectionKey.OP_CONNECT);
        }));
        wake();
        return link;
    }

    /** Has {@link Link.Listener#idle} called soon. */
    public void wake() {
        selector.wakeup();
    }

    /** For the listener: polls for a moment before sleeping again, since a wake-up costs more than a short frame's way. */
    public void stayAwake() {
        awakeUntil = System.nanoTime() + AWAKE_NANOS;
    }

    /** Sends what is queued, for as long as the peers take it, then ends all links and the thread. */
    @Override
    public void close() {
        closing = true;
        wake();
        Threads.join(thread);
    }

    private void wantsWrite(Link link) {
        wantWrite.add(link);
        if (!Thread.currentThread().equals(thread)) {
            wake();
        }
    }

    private void run() {
        try {
            long lastTick = System.nanoTime();
            while (!closing) {
                turn(tickNanos);
                long now = System.nanoTime();
                if (now - lastTick >= tickNanos) {
                    tick(now, now - lastTick);
                    lastTick = now;
                }
            }
            linger();
        } catch (IOException e) {
            LOG.error("The control connections failed", e);
        } finally {
            closing = true;
            sockets.forEach(this::discard);
            discard(selector);
        }
    }

    /** Closing a socket with unread input resets it, which can lose our last messages; so wait for the peer's end. */
    private void linger() throws IOException {
        long start = System.nanoTime();
        flush();
        links.stream().filter(Link::isUnused).toList().forEach(link -> drop(link, "closed"));
        links.forEach(Link::close);
        flush();
        while (links.stream().anyMatch(link -> isDraining(link, start))) {
            turn(SHORTEST_TICK_NANOS);
        }
    }

    private static boolean isDraining(Link link, long closedAt) {
        long now = System.nanoTime();
        long quiet = Math.min(now - closedAt, Math.min(now - link.lastHeard, now - link.lastSent));
        return quiet < (link.bytesSent > SCRATCH_BYTES ? BULK_LINGER_NANOS : LINGER_NANOS);
    }

    private void turn(long limitNanos) throws IOException {
        if (System.nanoTime() - awakeUntil >= 0) {
            selector.select(this::ready, TimeUnit.NANOSECONDS.toMillis(limitNanos));
        } else if (selector.selectNow(this::ready) == 0) {
            Waiter.giveWay();
        }
        flush();
    }

    private void flush() {
        do {
            for (Runnable task = tasks.poll(); task != null; task = tasks.poll()) {
                task.run();
            }
            listener.idle();
        } while (!tasks.isEmpty());
        for (Iterator<Link> pending = wantWrite.iterator(); pending.hasNext(); ) {
            Link link = pending.next();
            pending.remove(); // first, so that a message queued meanwhile asks again
            write(link);
        }
    }

    private void write(Link link) {
        SelectionKey key = link.channel.keyFor(selector);
        if (key != null && key.isValid()) {
            link.write(key, scratch);
        }
    }

    private void ready(SelectionKey key) {
        if (!key.isValid()) {
            return;
        }
        if (!(key.attachment() instanceof Link link)) {
            accept(key);
            return;
        }
        attempt(link, () -> {
            if (key.isConnectable() && !link.channel.finishConnect()) {
                return;
            }
            wantWrite.add(link);
            link.read(listener, scratch);
            if (link.isTrusted()) {
                strangers.remove(link);
            }
        });
    }

    private void accept(SelectionKey key) {
        for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
            SocketChannel channel;
            try {
                channel = ((ServerSocketChannel) key.channel()).accept();
            } catch (IOException noDescriptors) {
                LOG.warn("Cannot accept a connection: {}. Raise 'ulimit -n'.", noDescriptors.getMessage());
                key.interestOps(0); // until the next tick, or this would spin
                return;
            }
            if (channel == null) {
                return;
            }
            if (closing) {
                discard(channel);
                continue;
            }
            sockets.add(channel);
            Link link = new Link(
                    this::wantsWrite,
                    channel,
                    (InetSocketAddress) channel.socket().getRemoteSocketAddress(),
                    secret,
                    true);
            strangers.add(link);
            attempt(link, () -> adopt(link).interestOps(SelectionKey.OP_READ | SelectionKey.OP_WRITE));
            if (strangers.size() > MAX_STRANGERS) {
                drop(strangers.getFirst(), "newer connections pushed it out");
            }
        }
    }

    private SelectionKey adopt(Link link) throws IOException {
        links.add(link);
        link.channel.setOption(StandardSocketOptions.TCP_NODELAY, true).configureBlocking(false);
        return link.channel.register(selector, 0, link);
    }

    private void tick(long now, long sinceLast) {
        // If this process was itself stopped, the silence was ours.
        boolean wasPaused = sinceLast > 4 * tickNanos;
        long strangerLimit = Math.max(HANDSHAKE_LIMIT.toNanos(), livenessNanos == Long.MAX_VALUE ? 0 : livenessNanos);
        for (Link link : List.copyOf(links)) {
            if (wasPaused) {
                link.lastHeard = now;
                link.handshakeStart = now;
            } else if (link.accepted && !link.isTrusted()) {
                if (now - link.handshakeStart > strangerLimit) {
                    drop(link, "it did not prove itself in time");
                }
            } else if (now - link.lastHeard > livenessNanos) {
                drop(
                        link,
                        "it was silent for " + TimeUnit.NANOSECONDS.toMillis(now - link.lastHeard)
                                + " ms (GDA_LIVENESS sets the limit)");
            }
            if (link.isTrusted() && now - link.lastSent >= tickNanos / 2) {
                link.heartbeat();
            }
        }
        for (SelectionKey key : selector.keys()) {
            if (key.isValid() && key.channel() instanceof ServerSocketChannel) {
                key.interestOps(SelectionKey.OP_ACCEPT);
            }
        }
        flush();
    }

    private void attempt(Link link, Step step) {
        try {
            step.run();
        } catch (IOException | RuntimeException e) {
            write(link); // a refusal may be queued
            drop(link, e.getMessage() == null ? e.toString() : e.getMessage());
        }
    }

    private void drop(Link link, String reason) {
        strangers.remove(link);
        discard(link.channel);
        if (!links.remove(link) || closing) {
            return;
        }
        if (link.isTrusted() || !link.accepted) {
            listener.closed(link, reason);
        } else {
            LOG.debug("Dropped a connection from {}: {}", link.remoteAddress(), reason);
        }
    }

    private <S extends Closeable> S own(S socket) {
        sockets.add(socket);
        if (closing && !Thread.currentThread().equals(thread)) {
            discard(socket);
            throw new IllegalStateException("The control connections are closed");
        }
        return socket;
    }

    private void discard(Closeable socket) {
        sockets.remove(socket);
        try {
            socket.close();
        } catch (IOException e) {
            LOG.debug("Closing a socket failed", e);
        }
    }

    private static GdaException outOfSockets(IOException cause) {
        return new GdaException("Cannot open a socket: " + cause.getMessage() + ". Raise 'ulimit -n'.", cause);
    }

    private interface Step {
        void run() throws IOException;
    }
}
