package dev.gda.sim;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.sim.nic.Cables;
import dev.gda.sim.nic.SimSettings;
import dev.gda.sim.nic.TrafficMeter;
import dev.gda.sim.shape.HostShape;
import dev.gda.sim.shape.ShapeSettings;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The simulated NICs of a test. The provider of the same family must be on the path too.
 *
 * {@snippet :
 * Settings settings = Simulation.of(Family.IONIC).nics(2).isolatedRails().reorder().seed(7).settings();
 * Shmem.launch(4, settings, shmem -> myProgram(shmem));
 * }
 *
 * <p>Immutable and thread-safe: each method returns a new simulation, and throws {@link IllegalArgumentException} for a
 * value out of range.
 */
public final class Simulation {
    /** Whose ring formats the NICs have. */
    public enum Family {
        MLX5,
        BNXT,
        IONIC;

        /** Returns the name of the provider, such as {@code sim-mlx5}. */
        public String provider() {
            return "sim-" + name().toLowerCase(Locale.ROOT);
        }
    }

    /** What becomes of atomics. */
    public enum Atomics {
        /** They work, and are atomic only against others that arrive through the same NIC. */
        WORKING,
        /** The NIC says that it has none. */
        ABSENT,
        /** They are advertised, and complete with an error. */
        FAILING,
        /** They are advertised and complete without an error, but change nothing and fetch 0. */
        IGNORED,
        /** They work within a host, so they pass a self-test, and complete with an error between hosts. */
        LOCAL,
        /** They work in host memory, and complete with an error in a GPU's. */
        FAILING_ON_GPU,
        /** They work in host memory, and GPU memory cannot be registered for them. */
        REFUSED_ON_GPU
    }

    /** A cable that is cut until this is closed. */
    public interface Cut extends AutoCloseable {
        @Override
        void close();
    }

    private final Map<Setting<?>, String> values;

    private Simulation(Map<Setting<?>, String> values) {
        this.values = values;
    }

    /** Returns one well-behaved NIC for each rank. */
    public static Simulation of(Family family) {
        return new Simulation(Map.of(Settings.PROVIDER, family.provider()));
    }

    /**
     * Returns a GPU server: 8 GPUs and 8 NICs, in pairs on PCIe switches over two sockets, and rails that reach each other.
     * The provider stays {@code auto}, and the library finds its way as on a real one. GPUs count from one end of the board
     * and NICs from the other, so GPU 0 is beside {@code sim7}.
     */
    public static Simulation server(Family family) {
        return new Simulation(Map.of(ShapeSettings.SERVER, family.name()));
    }

    /** Fails the requests that this process sends to or from a NIC of the host with this {@link #onHost name}. */
    public static Cut cutCable(String host, int nic) {
        Runnable mend = Cables.cut(host, nic);
        AtomicBoolean mended = new AtomicBoolean();
        return () -> {
            if (!mended.getAndSet(true)) {
                mend.run();
            }
        };
    }

    /** Returns what the simulated NICs of this process have sent since it started, for each path that has been used. */
    public static List<Traffic> traffic() {
        return TrafficMeter.all().stream()
                .map(meter -> new Traffic(
                        meter.path.label(),
                        meter.path.host(),
                        meter.path.nic(),
                        meter.path.peerHost(),
                        meter.path.peerNic(),
                        meter.requests.get(),
                        meter.bytes.get()))
                .filter(traffic -> traffic.requests() > 0)
                .toList();
    }

    /** Gives each rank 1 to 64 NICs, named {@code sim0}, {@code sim1} and so on. */
    public Simulation nics(int count) {
        return with(ShapeSettings.NICS, count);
    }

    /** Lets a NIC reach only those with its own number. A request to another ends as retries exceeded. */
    public Simulation isolatedRails() {
        return with(ShapeSettings.ISOLATED, true);
    }

    /** Puts the ranks that get these settings on a pretended host. */
    public Simulation onHost(String name) {
        return with(SimSettings.HOST, name);
    }

    /** Gives a server 0 to 64 GPUs. They are places on its board: kernels run on the GPUs that the driver has. */
    public Simulation gpus(int count) {
        return with(ShapeSettings.GPUS, count);
    }

    /** Deals a server's GPUs and NICs out to so many PCIe switches; by default, to as many as can have one of each. */
    public Simulation switches(int count) {
        return with(ShapeSettings.SWITCHES, count);
    }

    /** Deals a server's switches out to 1 to 8 sockets. */
    public Simulation sockets(int count) {
        return with(ShapeSettings.SOCKETS, count);
    }

    /** Gives a server one more NIC, named {@code front}, which reaches only its like on other servers. */
    public Simulation frontEnd(Family family) {
        return with(ShapeSettings.FRONT_END, family.name());
    }

    /** Gives a server stock rdma-core, with which bnxt and ionic NICs work only through {@code sim-verbs}. */
    public Simulation stockLibraries() {
        return with(ShapeSettings.STOCK, true);
    }

    /** Makes the NICs refuse GPU memory, as on a host with neither dma-buf nor a peer-memory module. */
    public Simulation withoutGpuDirect() {
        return with(ShapeSettings.GPU_DIRECT, false);
    }

    /** Lets these NICs register GPU memory, and then fail every request for it, as behind an IOMMU. */
    public Simulation gpusBlocked(int... nics) {
        return with(ShapeSettings.GPU_BLOCKED, list(nics));
    }

    /** Takes these NICs' links down, which their ports report. */
    public Simulation portsDown(int... nics) {
        return with(ShapeSettings.DOWN, list(nics));
    }

    /** Leaves these NICs' ports up, but lets nothing through: requests end as retries exceeded. */
    public Simulation cablesCut(int... nics) {
        return with(ShapeSettings.CUT, list(nics));
    }

    /** Returns the PCI addresses of a server's GPUs, in order, for a stand-in driver to report. */
    public List<String> gpuAddresses() {
        return new HostShape(settings()).gpuAddresses();
    }

    /** Seeds delays, reordering and random faults. The same requests then meet the same choices. */
    public Simulation seed(long seed) {
        return with(SimSettings.SEED, seed);
    }

    /** Starts every ring index and sequence number here, as if so many requests had gone before. */
    public Simulation startAt(long index) {
        return with(SimSettings.START, index);
    }

    /** Makes each request take longer by half of {@code most} up to all of it: part before it starts, part after. */
    public Simulation delay(Duration most) {
        return with(SimSettings.DELAY, most.toNanos() + "ns");
    }

    /**
     * Reorders what the rules allow: queue pairs against each other, the bytes within a write, and requests without a
     * fence against earlier reads and atomics.
     */
    public Simulation reorder() {
        return with(SimSettings.REORDER, true);
    }

    /** On each queue pair to another NIC, lets {@code requests} pass and fails the next. */
    public Simulation failAfter(long requests, Status status) {
        return with(SimSettings.FAULT_AFTER, requests).with(SimSettings.FAULT, status);
    }

    /** Fails each request to another NIC with a chance of one in {@code odds}. */
    public Simulation failOneIn(int odds, Status status) {
        return with(SimSettings.FAULT_ONE_IN, odds).with(SimSettings.FAULT, status);
    }

    /** Gives all NICs such atomics. */
    public Simulation atomics(Atomics atomics) {
        return atomics(atomics, new int[0]);
    }

    /** Gives these NICs such atomics, and the others working ones. */
    public Simulation atomics(Atomics atomics, int... nics) {
        return with(SimSettings.ATOMICS, atomics).with(ShapeSettings.ATOMICS_ON, list(nics));
    }

    /** Makes the NICs acknowledge writes and lose their data, so that the provider's self-test fails. */
    public Simulation broken() {
        return with(SimSettings.BROKEN, true);
    }

    /** Gives sends a completion queue of one entry, which the NIC overwrites. For bnxt and ionic. */
    public Simulation collapsedCompletions() {
        return with(SimSettings.COLLAPSED, true);
    }

    /** Lowers the most bytes in one request from 1 GiB, down to 32. */
    public Simulation largestMessage(long bytes) {
        return with(SimSettings.MESSAGE, bytes);
    }

    /** Lowers the most inline bytes in one request from the family's own, down to 32. */
    public Simulation inlineLimit(int bytes) {
        return with(SimSettings.INLINE, bytes);
    }

    /** Sets the RDMA version of ionic's firmware, which selects the opcodes: 1, or the default 2. */
    public Simulation firmware(int version) {
        return with(SimSettings.FIRMWARE, version);
    }

    /** Sets for how long a request waits for the peer's queue pair to connect: 5 s by default, and zero for ever. */
    public Simulation patience(Duration limit) {
        return with(SimSettings.PATIENCE, limit.toNanos() + "ns");
    }

    /** Lets no byte arrive sooner than a link of so many gigabits a second, each way, would bring it. */
    public Simulation rate(int gigabits) {
        return with(SimSettings.RATE, gigabits);
    }

    /** Makes every packet, and every acknowledgement, travel for so long. */
    public Simulation latency(Duration oneWay) {
        return with(SimSettings.LATENCY, oneWay.toNanos() + "ns");
    }

    /** Keeps acknowledged writes of more than 8 bytes out of GPU memory, until the NIC reads there or 50 ms pass. */
    public Simulation heldGpuWrites() {
        return with(SimSettings.GPU_HELD, true);
    }

    /** Names these NICs in {@link #traffic}, so that ranks of one host can be told apart. */
    public Simulation label(String label) {
        return with(SimSettings.LABEL, label);
    }

    /** Returns settings that choose these NICs. {@link Settings#toBuilder()} adds others. */
    public Settings settings() {
        Settings.Builder builder = Settings.builder();
        values.forEach((setting, text) -> builder.set(setting.name(), text));
        return builder.build();
    }

    /** Returns the same as environment variables, for ranks that are processes. */
    public Map<String, String> environment() {
        Map<String, String> variables = new TreeMap<>();
        values.forEach((setting, text) -> variables.put(setting.variable(), text));
        return variables;
    }

    /** Returns the variables that repeat this simulation. */
    @Override
    public String toString() {
        return environment().toString();
    }

    private static String list(int[] nics) {
        return IntStream.of(nics).mapToObj(Integer::toString).collect(Collectors.joining(","));
    }

    private Simulation with(Setting<?> setting, Object value) {
        Map<Setting<?>, String> more = new HashMap<>(values);
        more.put(setting, value.toString());
        more.values().remove("");
        Simulation simulation = new Simulation(more);
        SimSettings.check(simulation.settings());
        return simulation;
    }
}
