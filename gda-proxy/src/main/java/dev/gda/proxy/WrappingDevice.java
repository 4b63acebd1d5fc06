package dev.gda.proxy;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.Progress;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.layout.RingLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The one {@link ProxyDevice}. */
final class WrappingDevice extends AbstractDevice implements ProxyDevice {
    final ProxyThread thread;
    final AtomicTargets targets = new AtomicTargets();
    private final Device wrapped;
    private final boolean emulates;
    private final boolean owns;
    private final Map<CommandRing, List<Link>> takenOver = new ConcurrentHashMap<>();
    private final Set<QueuePair> created = ConcurrentHashMap.newKeySet();
    private final Set<CommandRing> rings = ConcurrentHashMap.newKeySet();
    private volatile @Nullable RuntimeException stopped;

    WrappingDevice(Device wrapped, Settings settings, boolean emulates, boolean owns) {
        super(wrapped.provider(), wrapped.name(), capabilitiesOver(wrapped.capabilities(), emulates), settings);
        this.wrapped = wrapped;
        this.emulates = emulates;
        this.owns = owns;
        this.thread = new ProxyThread(name(), Waiter.nanos(settings.get(SPIN)), wrapped.progress(), this::failAll);
        thread.thread.start();
    }

    @Override
    public boolean emulatesAtomics() {
        return emulates;
    }

    @Override
    public ProxyCounters counters() {
        return thread.counters();
    }

    @Override
    public @Nullable Progress progress() {
        return wrapped.progress();
    }

    @Override
    public @Nullable String pciAddress() {
        return wrapped.pciAddress();
    }

    @Override
    public synchronized CommandRing attach(List<? extends @Nullable QueuePair> queuePairs, int slots, int counters) {
        requireRunning();
        List<@Nullable Link> attached = new ArrayList<>();
        List<Link> taken = new ArrayList<>();
        for (QueuePair queuePair : queuePairs) {
            if (queuePair == null) {
                attached.add(null);
            } else if (queuePair instanceof ProxyQueuePair own && own.device == this && own.isConnected()) {
                attached.add(own.link);
            } else if (!owns && queuePair instanceof AbstractQueuePair theirs) {
                Link link = new Link(wrapped, theirs, theirs.peer(), theirs.freeSlots(Post.DEFAULT), thread);
                link.bounds = theirs;
                taken.add(link);
                attached.add(link);
            } else {
                throw new IllegalArgumentException("Entry " + attached.size() + " is not a connected queue pair of "
                        + this + ". Create it with this proxy, and connect it first.");
            }
        }
        CommandRing ring = new CommandRing(this, attached, slots, counters);
        rings.add(ring);
        takenOver.put(ring, taken);
        return ring;
    }

    @Override
    protected String dialect() {
        return provider() + (emulates ? " with emulated atomics" : " through the proxy");
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        Region region = registerWrapped(memory);
        int key = region.key();
        AtomicTargets.Local target = targets.add(memory, key, thread.thread);
        return new Registration() {
            @Override
            public int key() {
                return key;
            }

            @Override
            public void describe(WireWriter out) {
                out.putLong(target.token()).putBytes(region.descriptor());
            }

            @Override
            public void release() {
                targets.remove(target);
                if (emulates) {
                    thread.awaitPass();
                }
                region.close();
            }
        };
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        AtomicTargets.Remote target = new AtomicTargets.Remote(in.getLong(), memory);
        RemoteRegion region = wrapped.importRegion(in.getBytes());
        int key = region.key();
        KeyTable<AtomicTargets.Remote> table = targets.hold(memory.owner());
        table.add(key, target);
        return new Import() {
            @Override
            public int key() {
                return key;
            }

            @Override
            public void release() {
                table.remove(target);
                targets.letGo(memory.owner());
                region.close();
            }
        };
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        requireRunning();
        ProxyQueuePair queuePair = new ProxyQueuePair(this, options, new Link(wrapped, options, emulates, thread));
        created.add(queuePair);
        return queuePair;
    }

    @Override
    protected void release() {
        failAll(new IllegalStateException(this + " is closed"));
        thread.stop();
        if (owns) {
            wrapped.close();
        }
    }

    void forgetQueuePair(QueuePair queuePair) {
        created.remove(queuePair);
    }

    void forgetRing(CommandRing ring) {
        rings.remove(ring);
        Objects.requireNonNullElse(takenOver.remove(ring), List.<Link>of()).forEach(Link::close);
    }

    private void requireRunning() {
        RuntimeException cause = stopped;
        if (cause != null) {
            throw Failures.here(cause);
        }
    }

    /** Ends every wait that depends on the thread. */
    private void failAll(RuntimeException cause) {
        stopped = cause;
        GdaException failure = Link.asFailure(cause);
        created.forEach(queuePair -> queuePair.abort(failure));
        rings.forEach(ring -> ring.abort(failure));
    }

    private Region registerWrapped(LocalMemory memory) {
        if (memory.gpu() != null) {
            return wrapped.register(memory.gpu(), memory.rights());
        }
        if (memory.file() != null) {
            long offset = memory.address() - memory.file().segment().address();
            return wrapped.register(memory.file(), offset, memory.size(), memory.rights());
        }
        return wrapped.register(Objects.requireNonNull(memory.segment()), memory.rights());
    }

    private static Capabilities capabilitiesOver(Capabilities wrapped, boolean emulates) {
        return Capabilities.of(
                        (int) Math.min(RingLayout.INLINE_BYTES, wrapped.largestMessage()),
                        wrapped.largestMessage(),
                        emulates ? Capabilities.Atomics.CPU : wrapped.atomics())
                .withGpuMemory(wrapped.gpuMemory());
    }
}
