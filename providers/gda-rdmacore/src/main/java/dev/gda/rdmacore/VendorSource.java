package dev.gda.rdmacore;

import dev.gda.api.Capabilities;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import dev.gda.ring.Barriers;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSizes;
import dev.gda.ring.RingSource;
import dev.gda.ring.Rings;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Real NICs of one family, whose rings come from the vendor's direct-verbs library. */
public abstract class VendorSource implements RingSource {
    private final String family;
    private final int inlineLimit;

    protected VendorSource(String family, int inlineLimit) {
        this.family = family;
        this.inlineLimit = inlineLimit;
    }

    /** Makes the queues of one queue pair. */
    @FunctionalInterface
    public interface RingMaker {
        /** Whatever it creates goes into {@code parts} at once, which frees it should a later step fail. */
        Rings make(RingSizes sizes, VendorParts parts, Scratch scratch);
    }

    /** Memory for arguments, which lasts until the queues are made. */
    public record Scratch(Arena arena) {
        /** Room for any vendor's struct, should it grow. */
        public static final int STRUCT_BYTES = 256;

        /** Returns a zeroed struct. */
        public MemorySegment struct() {
            return arena.allocate(STRUCT_BYTES, Long.BYTES);
        }
    }

    /**
     * Forgets the devices of other families, and then returns the vendor's library.
     *
     * @throws ProviderUnavailableException if there is no such device, or no library that reveals its rings
     */
    protected abstract NativeLibrary select(RdmaPorts ports, Settings settings);

    /** Readies an open NIC for direct use. It creates nothing that needs freeing. */
    protected abstract RingMaker prepare(RdmaContext context, NativeLibrary vendor, Settings settings);

    @Override
    public final String name() {
        return family;
    }

    @Override
    public final String family() {
        return family;
    }

    @Override
    public final boolean crossesHosts() {
        return true;
    }

    @Override
    public final List<String> devices(Settings settings) {
        try (RdmaPorts ports = ports(settings)) {
            select(ports, settings);
            return ports.best();
        }
    }

    @Override
    public final RingBackEnd open(String device, Settings settings) {
        try (RdmaPorts ports = ports(settings)) {
            NativeLibrary vendor = select(ports, settings);
            RdmaContext context = ports.open(device);
            try {
                return new BackEnd(context, context.capabilities(inlineLimit), prepare(context, vendor, settings));
            } catch (RuntimeException e) {
                throw Cleanup.after(e, context::close);
            }
        }
    }

    /** Tells whether an {@code ibv_device} has the driver's default name or, if it was renamed, the PCI vendor. */
    protected static boolean isFrom(long device, String defaultName, int pciVendor) {
        if (RdmaPorts.nameOf(device).startsWith(defaultName)) {
            return true;
        }
        try {
            String vendor = Files.readString(RdmaPorts.sysfsOf(device).resolve("device/vendor"));
            return vendor.strip().equals("0x%04x".formatted(pciVendor));
        } catch (IOException notPci) {
            return false;
        }
    }

    /**
     * Loads the library that the setting {@code <family>.library} names, or else the first of {@code names} that has
     * all the functions.
     *
     * @param install what to install, as a sentence without its full stop
     */
    protected final NativeLibrary load(Settings settings, List<String> names, List<String> functions, String install) {
        List<ProviderUnavailableException> problems = new ArrayList<>();
        for (String name : names) {
            Setting<String> setting = Setting.text(family + ".library", name);
            try {
                NativeLibrary library = NativeLibrary.load(settings, setting, install);
                List<String> missing = functions.stream()
                        .filter(function -> !library.has(function))
                        .toList();
                if (missing.isEmpty()) {
                    return library;
                }
                problems.addFirst(new ProviderUnavailableException(
                        settings.get(setting) + " does not reveal the NIC's rings: it lacks " + missing + ".",
                        install + ", or give its path in " + setting.variable() + "."));
            } catch (ProviderUnavailableException e) {
                problems.add(e);
            }
        }
        ProviderUnavailableException first = problems.getFirst();
        throw new ProviderUnavailableException(first.reason(), first.cure() + " Until then auto uses verbs.");
    }

    private static RdmaPorts ports(Settings settings) {
        Barriers.requireStrongEnough(System.getProperty("os.arch", "an unknown processor"));
        return new RdmaPorts(settings);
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
        public Import importMemory(RemoteMemory memory, WireReader in) {
            return RdmaContext.importMemory(in);
        }

        @Override
        public Rings createRings(RingSizes sizes) {
            VendorParts parts = new VendorParts(context);
            try (Arena arena = Arena.ofConfined()) {
                return maker.make(sizes, parts, new Scratch(arena));
            } catch (RuntimeException e) {
                throw Cleanup.after(e, parts::free);
            }
        }

        @Override
        public void close() {
            context.close();
        }
    }
}
