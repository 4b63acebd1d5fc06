package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Threads;
import dev.gda.link.Addresses;
import dev.gda.link.EventLoop;
import dev.gda.link.Link;
import dev.gda.link.Secret;
import dev.gda.link.Secrets;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.control.Devices;
import dev.gda.server.control.Negotiation;
import dev.gda.server.control.ServerSettings;
import dev.gda.server.memory.BufferPool;
import dev.gda.server.memory.BufferTable;
import dev.gda.server.memory.FileMemory;
import dev.gda.server.memory.OpenFiles;
import dev.gda.server.memory.PooledMemory;
import dev.gda.server.memory.SegmentMemory;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.observe.Beans;
import dev.gda.server.observe.Tally;
import dev.gda.server.poll.PollLoop;
import dev.gda.server.transfer.NodeParts;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * A program's end of any number of {@link Connection}s, with no launcher and no fixed set of peers. A node may listen,
 * connect, or both. Only nodes that hold the same secret can connect; traffic is not encrypted. Thread-safe.
 */
public final class Node implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Node.class);

    private final long id = UUID.randomUUID().getLeastSignificantBits();
    final Settings settings;
    private final int mostPeers;
    final Devices devices;
    private final EventLoop loop;
    final PollLoop poller;

    /** The {@code GpuNode} of each {@code Gpu}, whose module may be absent. */
    final Map<Object, Object> attachments = new ConcurrentHashMap<>();

    private final Tally tally = new Tally(null);
    private final BufferPool pool;
    private final OpenFiles files;
    private final NodeParts parts;
    private final Beans beans;
    private final Runnable withdrawBean;
    private final Map<InetSocketAddress, CompletableFuture<Connection>> shared = new ConcurrentHashMap<>();
    private final Map<Link, ControlChannel> controls = new HashMap<>();

    /** Each with what withdraws its MBean. */
    private final Map<Connection, Runnable> connections = new ConcurrentHashMap<>();

    private final BufferTable<ServedMemory> buffers = new BufferTable<>(id, tally);
    private @Nullable Consumer<Connection> onConnection;
    private volatile boolean onOneAddress;
    private boolean closed;

    private Node(Secret secret, Settings settings) {
        this.settings = settings;
        this.mostPeers = settings.get(ServerSettings.PEERS);
        int openFiles = ServerSettings.openFiles(settings);
        this.pool = new BufferPool(settings.get(ServerSettings.POOL), tally);
        this.files = new OpenFiles(openFiles, tally);
        this.devices = new Devices(settings);
        try {
            loop = new EventLoop("gda-node", secret, settings.get(Settings.LIVENESS), new Events());
        } catch (RuntimeException e) {
            devices.close();
            throw e;
        }
        this.poller = new PollLoop();
        this.parts = new NodeParts(poller, buffers, pool, openFiles, settings.get(Settings.TIMEOUT));
        this.beans = new Beans(id, parts.threads);
        this.withdrawBean = beans.publishNode(tally);
    }

    /** Opens a node with {@link Settings#defaults()}, and the secret in {@code GDA_SECRET_FILE} or {@code GDA_SECRET}. */
    public static Node open() {
        return open(Settings.defaults());
    }

    public static Node open(Settings settings) {
        return new Node(
                Secrets.given(settings, cure -> new GdaException("Nodes must share a secret. " + cure + ".")),
                settings);
    }

    /** Opens a node with a secret of 16 characters or more. */
    public static Node open(String secret) {
        return open(secret, Settings.defaults());
    }

    public static Node open(String secret, Settings settings) {
        return new Node(Secret.of(secret, "Node.open"), settings);
    }

    /** Reads {@code HOST:PORT}, as people type it. */
    public static InetSocketAddress address(String hostAndPort) {
        try {
            return Addresses.parse(hostAndPort);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("'" + hostAndPort + "' is not a node's address: " + e.getMessage(), e);
        }
    }

    /**
     * Accepts connections until the node closes, and returns the address with its port filled in. The handler gets each
     * on a virtual thread of its own, and may block. The connection outlives the handler, unless that throws.
     */
    public synchronized InetSocketAddress listen(InetSocketAddress address, Consumer<Connection> handler) {
        requireOpen();
        if (onConnection != null) {
            throw new IllegalStateException("This node listens already. Open another for a second address.");
        }
        InetSocketAddress bound = loop.listen(
                resolved(address), "Give Node.listen an address of this host and a free port, or port 0 for any.");
        onOneAddress = !bound.getAddress().isAnyLocalAddress();
        onConnection = handler;
        return bound;
    }

    /** Makes one attempt to connect to a listening node. It fails with a {@link GdaException} that names the peer. */
    public CompletableFuture<Connection> connect(InetSocketAddress address) {
        synchronized (this) {
            requireOpen();
        }
        CompletableFuture<Connection> result = new CompletableFuture<>();
        Threads.startDaemon("gda-connect", () -> {
            try {
                ControlChannel control = dial(resolved(address));
                Connection connection = establish(control, Negotiation::asClient);
                connection.openRails();
                if (!result.complete(connection)) {
                    connection.close();
                }
            } catch (RuntimeException | Error e) {
                result.completeExceptionally(e);
            }
        });
        return result;
    }

    /**
     * Gives the one connection to this address that all callers of this method share. It connects if there is none, or if
     * the last has ended, as after a server's restart.
     */
    public CompletableFuture<Connection> connectShared(InetSocketAddress address) {
        return shared.compute(address, (_, last) -> last == null || hasEnded(last) ? connect(address) : last)
                .copy();
    }

    /**
     * Allocates zeroed memory; up to 1 MiB, from a pool. Peers on this host that may read it map it, which is the fastest for
     * them; a pooled buffer only if they may write it too.
     */
    public LocalBuffer allocate(long bytes, Set<Access> rights) {
        if (bytes >= 0 && bytes <= BufferPool.LARGEST) {
            return add(table -> new PooledMemory(table, pool, bytes, rights));
        }
        SharedMemory memory = SharedMemory.allocate(bytes);
        return add(table -> new SegmentMemory(table, memory.segment(), rights, memory));
    }

    /**
     * Maps a whole file of any size for peers to read; see {@link SharedMemory#map}. Any number may be mapped. Past
     * {@code GDA_SERVER_FILES}, a file is open only while it is in use; one that is changed, replaced or deleted in
     * between counts as closed.
     */
    public LocalBuffer map(Path file) {
        return add(table -> FileMemory.of(table, files, file));
    }

    /** Registers the caller's native memory, of any size. Closing its arena, which must be shared, withdraws it too. */
    public LocalBuffer register(MemorySegment memory, Set<Access> rights) {
        AbstractDevice.checkRegistrable(memory, rights);
        return add(table -> new SegmentMemory(table, memory, rights, null));
    }

    /** Registers a direct buffer, from its position to its limit. */
    public LocalBuffer register(ByteBuffer direct, Set<Access> rights) {
        return register(MemorySegment.ofBuffer(direct), rights);
    }

    /** Returns what the node has done so far, over all its connections. */
    public Map<NodeCounter, Long> counters() {
        return tally.snapshot();
    }

    /** Closes the connections, which completes their futures, and then the buffers and devices. */
    @Override
    public void close() {
        List<ControlChannel> open;
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            open = List.copyOf(controls.values());
        }
        Cleanup cleanup = new Cleanup();
        open.forEach(ControlChannel::close);
        connections.keySet().forEach(connection -> cleanup.run(connection::close));
        cleanup.run(loop::close).run(poller::close);
        cleanup.run(buffers::closeAll).run(pool::close);
        cleanup.run(devices::close).run(withdrawBean).finish();
    }

    LocalBuffer add(Function<BufferTable<ServedMemory>, ServedMemory> maker) {
        ServedMemory memory = maker.apply(buffers);
        synchronized (this) {
            if (!closed) {
                buffers.add(memory, memory::close);
                return new LocalBuffer(memory);
            }
        }
        memory.close();
        throw new IllegalStateException("This node is closed");
    }

    private static boolean hasEnded(CompletableFuture<Connection> attempt) {
        return attempt.isDone()
                && (attempt.isCompletedExceptionally() || attempt.join().hasEnded());
    }

    private synchronized ControlChannel dial(InetSocketAddress address) {
        if (closed) {
            throw new GdaException("Cannot connect to " + Addresses.format(address) + ": this node has closed");
        }
        Link link = loop.connect(address);
        ControlChannel control = new ControlChannel(link, "server", settings, tally);
        controls.put(link, control);
        return control;
    }

    /** Runs on a platform thread of its own, since providers may block in native code. */
    private Connection establish(ControlChannel control, Function<Negotiation, Negotiation.Agreed> side) {
        Connection connection;
        try {
            Negotiation.Agreed agreed = side.apply(new Negotiation(control, devices, settings, id));
            connection = new Connection(parts, control, agreed, this::forget);
        } catch (RuntimeException e) {
            control.end(
                    e instanceof GdaException failure
                            ? failure
                            : new GdaException("Cannot connect to " + control.peer + ": " + e.getMessage(), e),
                    false);
            throw e instanceof GdaException
                    ? e
                    : Failures.here(control.ended.join().cause());
        }
        tally.add(NodeCounter.CONNECTIONS, 1);
        connections.put(connection, beans.publishConnection(control.tally, Addresses.format(control.address())));
        var _ = control.ended.thenRun(() -> Threads.startDaemon("gda-disconnect", connection::release));
        LOG.debug("Opened a {}", connection);
        return connection;
    }

    private void forget(Connection connection) {
        Runnable withdraw = connections.remove(connection);
        if (withdraw != null) {
            tally.add(NodeCounter.CONNECTIONS, -1);
            withdraw.run();
            shared.values().removeIf(Node::hasEnded);
        }
    }

    private void admit(ControlChannel control, Consumer<Connection> handler) {
        Connection connection;
        try {
            connection = establish(control, negotiation -> negotiation.asServer(onOneAddress));
        } catch (RuntimeException e) {
            LOG.debug("No connection with {}: {}", control.peer, e.getMessage());
            return;
        }
        Thread.startVirtualThread(() -> {
            try {
                handler.accept(connection);
            } catch (Throwable e) { // a Kotlin handler may throw any kind
                LOG.atLevel(control.ended.isDone() ? Level.DEBUG : Level.WARN)
                        .setCause(e)
                        .log("The handler of the {} failed", connection);
                connection.close();
            }
        });
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This node is closed");
        }
    }

    private static InetSocketAddress resolved(InetSocketAddress address) {
        InetSocketAddress resolved = Addresses.resolve(address);
        if (resolved.isUnresolved()) {
            throw new GdaException("There is no host '" + address.getHostString() + "'. Check the name.");
        }
        return resolved;
    }

    private final class Events implements Link.Listener {
        @Override
        public void opened(Link link) {
            PollLoop.enterPoller(); // it runs the handlers of requests
            synchronized (Node.this) {
                Consumer<Connection> handler = onConnection;
                if (controls.containsKey(link) || handler == null) {
                    return;
                }
                ControlChannel control = new ControlChannel(link, "client", settings, tally);
                if (closed || controls.size() >= mostPeers) {
                    new Negotiation(control, devices, settings, id)
                            .refuse(
                                    closed
                                            ? "it is closing."
                                            : "it has " + mostPeers + " peers. Try later, or raise "
                                                    + ServerSettings.PEERS.variable() + " there.");
                    link.close();
                } else {
                    controls.put(link, control);
                    Threads.startDaemon("gda-accept", () -> admit(control, handler));
                }
            }
        }

        @Override
        public void received(Link link, byte[] message) {
            ControlChannel control;
            synchronized (Node.this) {
                control = controls.get(link);
            }
            if (control != null) {
                control.received(message);
            }
            if (ControlChannel.isOfRequest(message)) {
                loop.stayAwake();
            }
        }

        @Override
        public void closed(Link link, String reason) {
            ControlChannel control;
            synchronized (Node.this) {
                control = controls.remove(link);
            }
            if (control != null) {
                control.lost(reason);
            }
        }
    }
}
