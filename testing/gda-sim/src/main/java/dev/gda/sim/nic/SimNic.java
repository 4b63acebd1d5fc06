package dev.gda.sim.nic;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Settings;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Arenas;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSizes;
import dev.gda.ring.Rings;
import dev.gda.sim.nic.SimSettings.AtomicsMode;
import dev.gda.sim.queue.QueueConfig;
import dev.gda.sim.queue.Queues;
import dev.gda.sim.shape.Card;
import dev.gda.sim.shape.ShapeSettings;
import java.lang.foreign.Arena;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One simulated NIC, as a provider sees it. */
final class SimNic implements RingBackEnd {
    // Numbers fit the 20 bits of a bnxt doorbell, and have no zero byte to hide a wrong byte order.
    private static final int FIRST_NUMBER = 0x81234;
    private static final int NUMBERS = 0x10000;
    private static final int NUMBERS_PER_QUEUE_PAIR = 3;

    private final Card card;
    private final boolean revealsRings;
    private final AtomicsMode atomics;
    private final int rail;
    private final BiFunction<Arena, QueueConfig, Queues> family;
    private final Settings settings;
    private final Capabilities capabilities;
    private final List<GpuCopier> copiers = new ArrayList<>();
    private final SecureRandom random = new SecureRandom();
    private final AtomicInteger created = new AtomicInteger();
    private final long id = random.nextLong();
    private final MemoryTable memory;
    private final NicThread thread;

    SimNic(
            String name,
            Card card,
            boolean revealsRings,
            int inlineLimit,
            BiFunction<Arena, QueueConfig, Queues> family,
            Settings settings) {
        this.card = card;
        this.revealsRings = revealsRings;
        this.rail = card.number();
        this.atomics = SimSettings.atomicsOf(settings, rail);
        this.family = family;
        this.settings = settings;
        ServiceLoader.load(GpuCopier.class, SimNic.class.getClassLoader()).forEach(copiers::add);
        long largestMessage = settings.get(SimSettings.MESSAGE);
        this.capabilities = Capabilities.of(
                        (int) Math.min(Math.min(inlineLimit, settings.get(SimSettings.INLINE)), largestMessage),
                        largestMessage,
                        atomics == AtomicsMode.ABSENT ? Capabilities.Atomics.NONE : Capabilities.Atomics.DEVICE)
                .withGpuMemory(!copiers.isEmpty())
                .withSocketPerQueuePair(true)
                .withOrdersAtomics(!settings.get(SimSettings.REORDER));
        this.memory = new MemoryTable(random.nextInt(), settings.get(SimSettings.GPU_HELD));
        this.thread = SimSettings.areTimed(settings) ? NicThread.ofRail(rail) : NicThread.start("gda-" + name, false);
    }

    @Override
    public Capabilities capabilities() {
        return capabilities;
    }

    @Override
    public @Nullable String pciAddress() {
        return card.pciAddress();
    }

    @Override
    public Registration register(LocalMemory given) {
        GpuMemory gpu = given.gpu();
        LocalMemory local = gpu == null ? given : new LocalMemory(gpu, rightsOnGpu(given.rights()));
        GpuCopier.Window window = gpu == null ? null : open(gpu);
        MemoryTable.Entry entry = thread.get(() -> memory.add(local, window));
        return new Registration() {
            @Override
            public int key() {
                return entry.lkey();
            }

            @Override
            public void describe(WireWriter out) {
                out.putInt(entry.rkey());
            }

            @Override
            public void release() {
                thread.run(() -> memory.remove(entry));
                if (window != null) {
                    window.close();
                }
            }
        };
    }

    @Override
    @SuppressWarnings("MustBeClosedChecker") // releasing the rings closes the arena
    public Rings createRings(RingSizes sizes) {
        if (sizes.inlineBytes() > capabilities.inlineLimit()) {
            throw new GdaException("Cannot create a queue pair for " + sizes.inlineBytes() + " inline bytes. Ask for "
                    + capabilities.inlineLimit() + " at most.");
        }
        if (sizes.forKernels() && !revealsRings) {
            throw new GdaException("GDA_GPU_POSTING is direct, but kernels cannot write the rings of " + card.name()
                    + " through verbs. That takes the vendor's own library.");
        }
        int ordinal = created.getAndIncrement();
        QueueConfig config = new QueueConfig(
                FIRST_NUMBER + Math.floorMod(ordinal, NUMBERS) * NUMBERS_PER_QUEUE_PAIR,
                sizes,
                settings.get(SimSettings.START),
                capabilities.largestMessage(),
                settings.get(SimSettings.COLLAPSED),
                settings.get(SimSettings.FIRMWARE));
        Arena arena = Arena.ofShared();
        ResourceStack ringMemory = new ResourceStack();
        ringMemory.add(() -> Arenas.close(arena));
        try {
            Queues queues = family.apply(arena, config);
            if (sizes.gpuRings() != null) {
                queues.moveToGpu(sizes.gpuRings(), gpu -> ringMemory.add(open(gpu), GpuCopier.Window::close));
            }
            SimQueuePair queuePair = new SimQueuePair(
                    thread,
                    arena,
                    ringMemory,
                    new SimQpContext(
                            memory,
                            queues,
                            new SimAddress(
                                    thread.port(),
                                    random.nextLong(),
                                    rail,
                                    id,
                                    settings.get(SimSettings.HOST),
                                    card.network()),
                            new FaultInjector(settings, rail, ordinal),
                            settings));
            thread.add(queuePair);
            return queuePair;
        } catch (RuntimeException e) {
            throw ringMemory.closeAfter(e);
        }
    }

    @Override
    public void close() {
        thread.close();
    }

    private Set<Access> rightsOnGpu(Set<Access> asked) {
        if (!settings.get(ShapeSettings.GPU_DIRECT)) {
            throw new GdaException("Cannot register GPU memory with " + card.name()
                    + ": the simulated host has neither dma-buf nor a peer-memory module. Leave GDA_SIM_GPUDIRECT on.");
        } else if (atomics == AtomicsMode.REFUSED_ON_GPU && asked.contains(Access.ATOMIC)) {
            throw new GdaException(
                    "Cannot register GPU memory for atomics with " + card.name() + ", as gda.sim.atomics asks.");
        } else if (settings.get(ShapeSettings.GPU_BLOCKED).contains(rail)) {
            return Set.of();
        }
        return asked.stream()
                .filter(right -> right != Access.ATOMIC || atomics != AtomicsMode.FAILING_ON_GPU)
                .collect(Collectors.toSet());
    }

    private GpuCopier.Window open(GpuMemory gpu) {
        for (GpuCopier copier : copiers) {
            if (copier.serves(gpu.kind())) {
                return copier.open(gpu);
            }
        }
        throw new GdaException("A simulated NIC cannot reach " + gpu.kind()
                + " memory, since no copier for it is on the path. Add dev.gda:gda-gpu, or copy it to the host.");
    }
}
