package dev.gda.it.shape;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.os.Libc;
import dev.gda.api.os.NativeLibrary;
import dev.gda.ep.EpMode;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.CCompiler;
import dev.gda.testing.FakeGpu;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.BiConsumer;

/**
 * What must happen, with no setting, on two servers whose GPUs are hidden, kept apart, out of the NICs' reach or slow to
 * show writes. {@link #main} is one rank of a job of processes, on the stand-in driver or a real one.
 */
public final class GpuShapes {
    private static final long GRANULE = 2 << 20;
    private static final String STAGED = "staged through pinned memory";

    private final int gpus;
    private final Integer ownRank;

    /** {@code ownRank} is null where the ranks are threads. */
    GpuShapes(int gpus, Integer ownRank) {
        this.gpus = gpus;
        this.ownRank = ownRank;
    }

    /** Takes the shapes; on a real GPU, pcie and cgroups each come alone. Half of the job's ranks are on each server. */
    public static void main(String[] arguments) throws IOException {
        int rank = Integer.parseInt(System.getenv("GDA_RANK"));
        GpuShapes shapes = new GpuShapes(Integer.parseInt(System.getenv("GDA_SIZE")) / 2, rank);
        if (System.getenv("FAKE_GPU_MACHINE") != null) {
            Libc.setEnvironment("CUDA_VISIBLE_DEVICES", String.valueOf(rank % shapes.gpus), true);
        } else if (arguments[0].equals("pcie")) {
            shapes.narrowRealDriver(
                    "-DADDRESS=\"" + shapes.server().gpuAddresses().get(rank % shapes.gpus) + "\"");
        } else if (arguments[0].equals("cgroups")) {
            shapes.narrowRealDriver("-UADDRESS");
        }
        try (Gpu _ = Gpu.open(0)) { // or each job would make a context anew, which takes a real driver a second
            for (String shape : arguments) {
                shapes.run(shape);
                System.out.println("ok " + shape);
            }
        }
        if (System.getenv("FAKE_GPU_MACHINE") != null) {
            assertThat(FakeGpu.gpusUsed())
                    .as("GPUs with a context of this process")
                    .isOne();
        }
    }

    Simulation server() {
        return Simulation.server(Family.MLX5).gpus(gpus).nics(gpus);
    }

    void run(String shape) {
        switch (shape) {
            case "pcie" -> check(on(server()), true, "reports no atomics between the two GPUs");
            case "hidden" -> {
                TwoServers run = on(server());
                run.windowOf = (kernels, bytes) -> kernels.register(virtualMemory(bytes, true));
                check(run, true);
                run.checkWindow = (_, _) -> {};
                run.windowOf = GpuShapes::unsharedWindow;
                assertThat(run.transfers().warnings).anyMatch(line -> line.matches(".*" + STAGED + ".*no handle.*"));
            }
            case "cgroups" -> {
                String unmapped = "does not map the GPU memory of rank .* through %s.* --gpus-per-task";
                TwoServers run = on(server());
                check(run, false, unmapped.formatted("sim"));
                assertThat(run.blocksToNeighbours).isEqualTo(2L * (gpus - 1));
                check(
                        on(server().withoutGpuDirect()),
                        false,
                        unmapped.formatted("the proxy"),
                        STAGED + " on shm",
                        STAGED + ".* no GPUDirect");
            }
            case "no-gpudirect" -> check(on(server().withoutGpuDirect()), true, STAGED + ".* no GPUDirect");
            case "ethernet" -> check(on(server(), "provider", "shm,ucx", "devices", "lo"), true, STAGED + " on ucx");
            case "unordered" -> check(on(server().heldGpuWrites()), true, "does not order a NIC's writes");
            default -> throw new IllegalArgumentException(shape);
        }
    }

    /** One card has atomics on itself and opens its own handles, so a library in front of its driver says otherwise. */
    private void narrowRealDriver(String flag) throws IOException {
        String driver = NativeLibrary.fileAt(
                NativeLibrary.load("libcuda.so.1", "").function("cuInit").address());
        Path library = Files.createTempFile("narrowed", ".so");
        library.toFile().deleteOnExit();
        try (InputStream source = GpuShapes.class.getResourceAsStream("narrowed_cuda.c")) {
            CCompiler.sharedLibrary(
                    library, new String(source.readAllBytes(), UTF_8), flag, "-Wl,--no-as-needed", driver);
        }
        System.setProperty("gda.gpu.driver", library.toString());
    }

    private TwoServers on(Simulation server, String... settings) {
        TwoServers run = new TwoServers(server, server, settings);
        run.ownRank = ownRank;
        return run;
    }

    /** Each rank logs each of the slow paths once, and no others. */
    private void check(TwoServers run, boolean mapsNeighbours, String... slowPaths) {
        run.checkWindow = (window, rank) -> {
            for (int peer = 0; peer < 2 * gpus; peer++) {
                assertThat(window.isMapped(peer))
                        .isEqualTo(peer == rank || (mapsNeighbours && peer / gpus == rank / gpus));
            }
        };
        run.transfers();
        int ranksHere = ownRank == null ? 2 * gpus : 1;
        for (String slowPath : slowPaths) {
            assertThat(run.warnings)
                    .filteredOn(line -> line.matches(".*" + slowPath + ".*"))
                    .hasSize(ranksHere);
        }
        if (ownRank == null || System.getenv("FAKE_GPU_MACHINE") != null) {
            assertThat(run.warnings).hasSize(slowPaths.length * ranksHere);
        }
        run.atomics().experts(EpMode.LOW_LATENCY);
    }

    /** It must be staged, which a context that is there already cannot. */
    private static GpuWindow unsharedWindow(GpuGin kernels, long bytes) {
        GpuBuffer memory = virtualMemory(bytes, false);
        try (GpuContext _ = kernels.createContext()) {
            assertThatThrownBy(() -> kernels.register(memory)).hasMessageContaining("Register it before");
        }
        return kernels.register(memory);
    }

    /** As PyTorch allocates: two handles side by side, and the result lies across both. They last as long as the process. */
    private static GpuBuffer virtualMemory(long bytes, boolean shareable) {
        Gpu gpu = Gpu.open(0);
        NativeLibrary cuda = NativeLibrary.load(System.getenv().getOrDefault("GDA_GPU_DRIVER", "libcuda.so.1"), "");
        BiConsumer<String, long[]> call = (name, words) ->
                assertThat((int) cuda.call(name, words)).as(name).isZero();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            long properties = arena.allocateFrom(JAVA_INT, 1, shareable ? 1 : 0, 1, gpu.index(), 0, 0, 0, 0)
                    .address();
            call.accept("cuCtxPushCurrent_v2", new long[] {gpu.handle()});
            call.accept("cuMemAddressReserve", new long[] {out.address(), 2 * GRANULE, 0, 0, 0});
            long start = out.get(JAVA_LONG, 0);
            for (long at = start; at < start + 2 * GRANULE; at += GRANULE) {
                call.accept("cuMemCreate", new long[] {out.address(), GRANULE, properties, 0});
                call.accept("cuMemMap", new long[] {at, GRANULE, 0, out.get(JAVA_LONG, 0), 0});
            }
            long access = arena.allocateFrom(JAVA_INT, 1, gpu.index(), 3).address();
            call.accept("cuMemSetAccess", new long[] {start, 2 * GRANULE, access, 1});
            call.accept("cuCtxPopCurrent_v2", new long[] {0});
            return gpu.adoptMemory(start + GRANULE - (bytes / 2 & -256), bytes);
        }
    }
}
