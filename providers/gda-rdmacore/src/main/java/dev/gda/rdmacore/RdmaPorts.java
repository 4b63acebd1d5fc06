package dev.gda.rdmacore;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.Unchecked;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;

/**
 * The host's RDMA ports, as libibverbs lists them now. A port is named {@code device:number}, or by its device alone.
 * For one thread; what it opens outlives it.
 */
public final class RdmaPorts implements AutoCloseable {
    private static final Comparator<Port> BY_NAME = Comparator.comparingInt(
                    (Port port) -> port.nic.name().length())
            .thenComparing(port -> port.nic.name())
            .thenComparingInt(port -> port.number);
    private static final Comparator<Port> FASTEST_FIRST = Comparator.comparingInt((Port port) -> -port.gigabits)
            .thenComparing(port -> port.ethernet)
            .thenComparing(BY_NAME);

    private final Settings settings;
    private final RdmaLibrary verbs;
    private final long list;
    private List<Long> devices = new ArrayList<>();
    private boolean closed;

    /**
     * Loads libibverbs and lists the devices.
     *
     * @param caller the provider's own {@link MethodHandles#lookup()}; see {@link Unchecked#requireProvider}
     * @throws ProviderUnavailableException if there is no library or no device
     */
    public RdmaPorts(MethodHandles.Lookup caller, Settings settings) {
        Unchecked.requireProvider(caller);
        RdmaSettings.validate(settings);
        this.settings = settings;
        verbs = new RdmaLibrary(
                settings.get(RdmaSettings.LIBRARY),
                RdmaSettings.LIBRARY,
                "Install rdma-core (Debian: libibverbs1 and ibverbs-providers)");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment count = arena.allocate(JAVA_INT);
            RdmaLibrary.Result result = verbs.call("ibv_get_device_list", count.address());
            list = result.value();
            if (list == 0) {
                throw RdmaErrors.noDevice(result.errno());
            }
            MemorySegment pointers = Libc.memoryAt(list, (long) count.get(JAVA_INT, 0) * Long.BYTES);
            pointers.elements(JAVA_LONG).forEach(pointer -> devices.add(pointer.get(JAVA_LONG, 0)));
        }
        if (devices.isEmpty()) {
            close();
            throw RdmaErrors.noDevice(0);
        }
    }

    /** Lists the ports just to {@link #open(String)} one. */
    public static RdmaContext open(MethodHandles.Lookup caller, String name, Settings settings) {
        try (RdmaPorts ports = new RdmaPorts(caller, settings)) {
            return ports.open(name);
        }
    }

    /** As {@link #keep(String, LongPredicate)}, for devices with the driver's default name or, if renamed, its vendor. */
    public RdmaPorts keep(String family, String defaultName, int pciVendor) {
        return keep(family, device -> {
            try {
                return nameOf(device).startsWith(defaultName)
                        || Files.readString(sysfsOf(device).resolve("device/vendor"))
                                .strip()
                                .equals("0x%04x".formatted(pciVendor));
            } catch (IOException notPci) {
                return false;
            }
        });
    }

    /**
     * Forgets the devices of other families.
     *
     * @param belongs gets an {@code ibv_device} pointer
     * @throws ProviderUnavailableException if none is left
     */
    public RdmaPorts keep(String family, LongPredicate belongs) {
        List<Long> kept = devices.stream().filter(belongs::test).toList();
        if (kept.isEmpty()) {
            throw new ProviderUnavailableException(
                    "None of this host's RDMA devices, " + deviceNames() + ", is a " + family + " NIC.",
                    "Use the verbs provider for those.");
        }
        devices = kept;
        return this;
    }

    /**
     * Returns the names of the usable ports of the {@linkplain NicPort#widestNetwork widest network}, best first.
     *
     * @throws ProviderUnavailableException with every port's reason, if there are none
     */
    public List<String> best() {
        List<ProviderUnavailableException> problems = new ArrayList<>();
        List<Port> all = queryAll(problems);
        var _ = fastest(all, problems);
        List<String> network = NicPort.widestNetwork(
                        all.stream().map(Port::describe).toList())
                .stream()
                .filter(NicPort::isUp)
                .map(NicPort::name)
                .toList();
        return all.stream()
                .sorted(FASTEST_FIRST)
                .map(Port::name)
                .filter(network::contains)
                .toList();
    }

    /** As {@link dev.gda.api.spi.Provider#ports}. {@code narrow} may {@link #keep} a family's devices. */
    public static List<NicPort> describe(MethodHandles.Lookup caller, Settings settings, Consumer<RdmaPorts> narrow) {
        try (RdmaPorts ports = new RdmaPorts(caller, settings)) {
            narrow.accept(ports);
            return ports.queryAll(new ArrayList<>()).stream()
                    .sorted(BY_NAME)
                    .map(Port::describe)
                    .toList();
        } catch (GdaException cannotBeUsed) {
            return List.of(); // opening says why
        }
    }

    /** Returns whether a device has been kept. */
    boolean has(String device) {
        return deviceNames().contains(device);
    }

    /**
     * Opens a port; given only a device, its best one.
     *
     * @throws ProviderUnavailableException if it does not exist or cannot be used
     */
    public RdmaContext open(String name) {
        String[] parts = name.split(":", 2);
        long device = devices.stream()
                .filter(candidate -> nameOf(candidate).equals(parts[0]))
                .findFirst()
                .orElseThrow(() -> misnamed("There is no RDMA device '" + parts[0] + "', only " + deviceNames()));
        long context = openDevice(device);
        try {
            Nic nic = query(device, context);
            List<ProviderUnavailableException> problems = new ArrayList<>();
            Port port = parts.length == 1
                    ? fastest(portsOf(context, nic, problems), problems)
                    : fastest(List.of(new Port(verbs, context, nic, portNumber(nic, parts[1]), settings)), problems);
            return new RdmaContext(verbs, context, port, settings);
        } catch (RuntimeException e) {
            verbs.call("ibv_close_device", context);
            throw e;
        }
    }

    static String nameOf(long device) {
        return Libc.text(device + Ibv.Device.NAME);
    }

    private static Path sysfsOf(long device) {
        return Path.of(Libc.text(device + Ibv.Device.IBDEV_PATH));
    }

    @Override
    public void close() {
        if (!closed) {
            closed = true;
            devices = List.of();
            verbs.call("ibv_free_device_list", list);
        }
    }

    private long openDevice(long device) {
        if (Ibv.Device.TRANSPORT_TYPE.read(device) == Ibv.TRANSPORT_IWARP) {
            throw new ProviderUnavailableException(
                    nameOf(device) + " is an iWARP device, and only InfiniBand and RoCE are supported.",
                    "Switch the NIC to RoCE, or use the ucx provider.");
        }
        RdmaLibrary.Result context = verbs.call("ibv_open_device", device);
        if (context.value() == 0) {
            throw new ProviderUnavailableException(
                    "Cannot open " + nameOf(device) + ": " + Libc.describe(context.errno()) + ".",
                    "Allow this user to read and write /dev/infiniband/uverbs*; in a container, pass those in.");
        }
        return context.value();
    }

    private Nic query(long device, long context) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = arena.allocate(Ibv.DeviceAttr.SIZE, Long.BYTES);
            RdmaErrors.requireQuery(verbs.call("ibv_query_device", context, attributes.address()), nameOf(device));
            return Nic.of(nameOf(device), sysfsOf(device), attributes);
        }
    }

    private List<Port> queryAll(List<ProviderUnavailableException> problems) {
        List<Port> all = new ArrayList<>();
        for (long device : devices) {
            try {
                long context = openDevice(device);
                try {
                    all.addAll(portsOf(context, query(device, context), problems));
                } finally {
                    verbs.call("ibv_close_device", context);
                }
            } catch (ProviderUnavailableException e) {
                problems.add(e);
            }
        }
        return all;
    }

    private List<Port> portsOf(long context, Nic nic, List<ProviderUnavailableException> problems) {
        List<Port> ports = new ArrayList<>();
        for (int number = 1; number <= Math.max(1, nic.ports()); number++) {
            try {
                ports.add(new Port(verbs, context, nic, number, settings));
            } catch (ProviderUnavailableException e) {
                problems.add(e);
            }
        }
        return ports;
    }

    /** Throws the ports' problems and the others, if no port is usable. */
    private static Port fastest(List<Port> ports, List<ProviderUnavailableException> problems) {
        ports.stream().map(port -> port.problem).filter(Objects::nonNull).forEach(problems::add);
        return ports.stream()
                .filter(port -> port.problem == null)
                .min(FASTEST_FIRST)
                .orElseThrow(() -> new ProviderUnavailableException(
                        problems.stream()
                                .map(ProviderUnavailableException::reason)
                                .collect(Collectors.joining(" ")),
                        problems.stream()
                                .map(ProviderUnavailableException::cure)
                                .distinct()
                                .collect(Collectors.joining(" "))));
    }

    private static int portNumber(Nic nic, String text) {
        int number = text.matches("[0-9]{1,3}") ? Integer.parseInt(text) : 0;
        if (number < 1 || number > nic.ports()) {
            throw misnamed(nic.name() + " has no port '" + text + "', only 1 to " + nic.ports());
        }
        return number;
    }

    private static ProviderUnavailableException misnamed(String reason) {
        return new ProviderUnavailableException(
                reason + ".", "Correct " + Settings.DEVICES.variable() + ", or leave it out.");
    }

    private List<String> deviceNames() {
        return devices.stream().map(RdmaPorts::nameOf).toList();
    }
}
