package dev.gda.proxy;

import dev.gda.api.Access;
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
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.atomics.AtomicMessages;
import dev.gda.proxy.atomics.AtomicTargets;
import dev.gda.proxy.consumer.Destination;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.device.ProxyQueuePair;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The one {@link ProxyDevice}. */
final class WrappingDevice extends AbstractDevice implements ProxyDevice {
    final ProxyThread thread;
    final AtomicTargets targets = new AtomicTargets(this::findLocal);
    private final Device wrapped;
    private final boolean emulates;
    private final boolean owns;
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
        return new ProxyCounters(thread.counters());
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
        List<@Nullable Destination> attached = new ArrayList<>();
        ResourceStack takenOver = new ResourceStack();
        for (QueuePair queuePair : queuePairs) {
            attached.add(queuePair == null ? null : destinationOf(queuePair, attached.size(), takenOver));
        }
        CommandRing ring = new CommandRing(thread, waiter(), attached, slots, counters, closed -> {
            rings.remove(closed);
            takenOver.close();
        });
        rings.add(ring);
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
        long token;
        try {
            token = targets.add(memory, emulates);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, region::close);
        }
        return new Registration() {
            @Override
            public int key() {
                return key;
            }

            @Override
            public void describe(WireWriter out) {
                out.putLong(token).putBytes(region.descriptor());
            }

            @Override
            public Runnable suspend() {
                return AbstractDevice.suspend(region);
            }

            @Override
            public void release() {
                targets.remove(token, memory);
                region.close();
            }
        };
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        AtomicTargets.Remote target = new AtomicTargets.Remote(in.getLong(), memory);
        RemoteRegion region = wrapped.importRegion(in.getBytes());
        int key = region.key();
        targets.imports.add(memory.owner(), key, target);
        return new Import() {
            @Override
            public int key() {
                return key;
            }

            @Override
            public void release() {
                region.close(); // first, since it may throw
                targets.imports.remove(memory.owner(), key, target);
            }
        };
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        requireRunning();
        QueuePairOptions own = options.withDepth(Math.max(BatchedQueuePair.LEAST_DEPTH, options.depth()));
        QueuePair target = wrapped.createQueuePair(emulates ? own.withReceiveDepth(2 * AtomicMessages.WINDOW) : own);
        BatchedQueuePair link = new BatchedQueuePair(wrapped, target, options.peer(), own.depth(), thread::noteFailure);
        ProxyQueuePair queuePair =
                new ProxyQueuePair(this, options, link, thread, emulates ? targets : null, created::remove);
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

    private Destination destinationOf(QueuePair queuePair, int entry, ResourceStack takenOver) {
        if (queuePair instanceof ProxyQueuePair own) {
            Destination destination = own.destinationFor(thread);
            if (destination != null) {
                return destination;
            }
        } else if (!owns) {
            int depth = queuePair.freeSlots(Post.DEFAULT);
            BatchedQueuePair link =
                    new BatchedQueuePair(wrapped, queuePair, queuePair.peer(), depth, thread::noteFailure);
            return new Destination(takenOver.add(link, BatchedQueuePair::close), null);
        }
        throw new IllegalArgumentException("Entry " + entry + " is not a connected queue pair of " + this
                + ". Create it with this proxy, and connect it first.");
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
        GdaException failure = BatchedQueuePair.asFailure(cause);
        created.forEach(queuePair -> queuePair.abort(failure));
        rings.forEach(ring -> ring.abort(failure));
    }

    private Region registerWrapped(LocalMemory memory) {
        if (memory.gpu() != null) {
            // A NIC whose atomics fail may refuse GPU memory that asks for them.
            return wrapped.register(
                    memory.gpu(),
                    memory.rights().stream()
                            .filter(right -> !emulates || right != Access.ATOMIC)
                            .collect(Collectors.toSet()));
        }
        if (memory.shared() != null) {
            long offset = memory.address() - memory.shared().segment().address();
            return wrapped.register(memory.shared(), offset, memory.size(), memory.rights());
        }
        return wrapped.register(Objects.requireNonNull(memory.segment()), memory.rights());
    }

    private static Capabilities capabilitiesOver(Capabilities wrapped, boolean emulates) {
        return Capabilities.of(
                        (int) Math.min(RingLayout.INLINE_BYTES, wrapped.largestMessage()),
                        wrapped.largestMessage(),
                        emulates ? Capabilities.Atomics.CPU : wrapped.atomics())
                .withGpuMemory(wrapped.gpuMemory())
                .withSocketPerQueuePair(wrapped.socketPerQueuePair())
                .withOrdersAtomics(emulates || wrapped.ordersAtomics())
                .withCopiesWithinHost(wrapped.copiesWithinHost());
    }
}
