package dev.gda.rdmacore;

import dev.gda.api.Capabilities;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.Barriers;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingDevice;
import dev.gda.ring.RingFormat;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.RingSizes;
import dev.gda.ring.RingSource;
import dev.gda.ring.Rings;
import dev.gda.ring.Unchecked;
import java.lang.foreign.Arena;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Real NICs of one family, whose rings come from the vendor's direct-verbs library. Thread-safe. */
public abstract class VendorSource implements RingSource {
    private final MethodHandles.Lookup caller;
    private final RingFormat format;
    private final List<Setting<?>> declared = new ArrayList<>(RdmaSettings.ALL);
    private final Setting<String> library;

    /**
     * Loads nothing yet.
     *
     * @param caller the subclass's own {@link MethodHandles#lookup()}; see {@link Unchecked#requireProvider}
     * @param own the family's settings, apart from {@code FAMILY.library}
     */
    protected VendorSource(MethodHandles.Lookup caller, RingFormat format, Setting<?>... own) {
        Unchecked.requireProvider(caller);
        this.caller = caller;
        this.format = format;
        library = Setting.text(format.family() + ".library", "");
        declared.add(library);
        declared.addAll(List.of(own));
    }

    /** Makes the queues of one queue pair. */
    @FunctionalInterface
    public interface RingMaker {
        /** Whatever it creates goes into {@code builder} at once, which frees it should a later step fail. */
        Rings make(RingSizes sizes, RingBuilder builder);
    }

    /**
     * Forgets the devices of other families, and then returns the vendor's library.
     *
     * @throws ProviderUnavailableException if there is no such device, or no library that reveals its rings
     */
    protected abstract RdmaLibrary select(RdmaPorts ports, Settings settings);

    /** Readies an open NIC for direct use. It creates nothing that needs freeing. */
    protected abstract RingMaker prepare(RdmaContext context, RdmaLibrary vendor, Settings settings);

    @Override
    public final String family() {
        return format.family();
    }

    @Override
    public final List<Setting<?>> settings() {
        return List.copyOf(declared);
    }

    @Override
    public final List<String> devices(Settings settings) {
        try (RdmaPorts ports = list(settings)) {
            select(ports, settings);
            return ports.best();
        }
    }

    @Override
    public final List<NicPort> ports(Settings settings) {
        return RdmaPorts.describe(caller, settings, ports -> {
            Barriers.requireStrongEnough();
            select(ports, settings);
        });
    }

    /** Makes a queue pair on a NIC that another provider has opened. See {@link KernelRings}. */
    final RingQueuePair queuePairOn(AbstractDevice device, RdmaContext context, QueuePairOptions options) {
        try (RdmaPorts ports = new RdmaPorts(caller, device.settings())) {
            RdmaLibrary vendor = select(ports, device.settings());
            if (!ports.has(context.nic().name())) {
                throw new ProviderUnavailableException("It is of another family.", "Use that one's provider.");
            }
            BackEnd backEnd = new BackEnd(context, device.capabilities(), prepare(context, vendor, device.settings()));
            return RingDevice.assemble(device, format, options, backEnd::createRings);
        }
    }

    @Override
    public final RingBackEnd open(String device, Settings settings) {
        try (RdmaPorts ports = list(settings)) {
            RdmaLibrary vendor = select(ports, settings);
            RdmaContext context = ports.open(device);
            try {
                return new BackEnd(
                        context, context.capabilities(format.inlineLimit()), prepare(context, vendor, settings));
            } catch (RuntimeException e) {
                throw Cleanup.after(e, context::close);
            }
        }
    }

    /**
     * Loads the library that the setting {@code FAMILY.library} names, or else the first of {@code names} that has
     * all the functions.
     *
     * @param install what to install, as a sentence without its full stop
     */
    protected final RdmaLibrary load(Settings settings, List<String> names, List<String> functions, String install) {
        List<ProviderUnavailableException> problems = new ArrayList<>();
        String named = settings.get(library);
        for (String name : named.isEmpty() ? names : List.of(named)) {
            try {
                RdmaLibrary vendor = new RdmaLibrary(name, library, install);
                List<String> missing = functions.stream()
                        .filter(function -> !vendor.has(function))
                        .toList();
                if (missing.isEmpty()) {
                    return vendor;
                }
                problems.addFirst(new ProviderUnavailableException(
                        name + " does not reveal the NIC's rings: it lacks " + missing + ".",
                        install + ", or give its path in " + library.variable() + "."));
            } catch (ProviderUnavailableException e) {
                problems.add(e);
            }
        }
        ProviderUnavailableException first = problems.getFirst();
        throw new ProviderUnavailableException(first.reason(), first.cure() + " Until then auto uses verbs.");
    }

    private RdmaPorts list(Settings settings) {
        Barriers.requireStrongEnough();
        return new RdmaPorts(caller, settings);
    }

    private record BackEnd(RdmaContext context, Capabilities capabilities, RingMaker maker) implements RingBackEnd {
        @Override
        public @Nullable String pciAddress() {
            return context.nic().pciAddress();
        }

        @Override
        public Registration register(LocalMemory memory) {
            return context.register(memory);
        }

        @Override
        public Rings createRings(RingSizes sizes) {
            try (Arena scratch = Arena.ofConfined()) {
                RingBuilder builder = new RingBuilder(context, scratch);
                try {
                    return maker.make(sizes, builder);
                } catch (RuntimeException e) {
                    throw Cleanup.after(e, builder::free);
                }
            }
        }

        @Override
        public void close() {
            context.close();
        }
    }
}
