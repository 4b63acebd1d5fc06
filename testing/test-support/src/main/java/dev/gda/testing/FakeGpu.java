package dev.gda.testing;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Assumptions;

/**
 * A stand-in GPU driver and compiler, which run kernels on the CPU: see {@code fake_gpu.c} and {@code
 * fake_gpu_kernel.h}. What they compile is kept under the checkout's {@code target}, for all modules' tests.
 */
public final class FakeGpu implements AutoCloseable {
    private static final List<String> PROPERTIES = List.of("gda.gpu.driver", "gda.gpu.compiler");
    private static final Map<String, String> FILES =
            Map.of("fake_gpu_kernel.h", "fake_gpu_kernel.h", "fake_gpu_compile.sh", "compile");

    /** How a machine may differ from a server of H100s. */
    public enum Trait {
        /** PCIe cards: loads and stores reach a peer, and an atomic there aborts the process. */
        NO_PEER_ATOMICS,
        NO_PEER_ACCESS,
        /** As under device cgroups: another process's memory does not open. */
        REFUSES_IPC,
        /** As an A100, it says that a NIC's writes need a flush. */
        UNORDERED_WRITES,
        NO_DMA_BUF,
        /** CUDA 12.4, for which this compiler is too new; or ROCm 5.4, which has no uncached memory. */
        OLD_DRIVER
    }

    private final Path library;
    private final Set<Trait> traits = EnumSet.noneOf(Trait.class);
    private List<String> gpus = List.of("FFFF:00:00.0");
    private String architecture;
    private String realCompiler = "";

    private FakeGpu(Path library, String architecture) {
        this.library = library;
        this.architecture = architecture;
        PROPERTIES.forEach(property -> System.setProperty(property, library.toString()));
        configure();
    }

    /** Makes it this JVM's CUDA driver, with one GPU, until it is closed. Change it only while no GPU is open. */
    public static FakeGpu install() {
        return new FakeGpu(build("CUDA"), "9 0");
    }

    /** As {@link #install()}, with a GPU at each of these addresses. */
    public static FakeGpu install(List<String> pciAddresses) {
        return install().withGpus(pciAddresses);
    }

    /** Its GPU is a gfx942. */
    public static FakeGpu installAsHip() {
        return new FakeGpu(build("HIP"), "9 4");
    }

    /** Returns the prefix of the ROCm that {@code GDA_TEST_ROCM} names. CI has one only where it has micromamba. */
    public static Path realRocm() {
        String prefix = System.getenv("GDA_TEST_ROCM");
        Assumptions.assumeTrue(prefix != null, "GDA_TEST_ROCM does not name a ROCm, such as conda-forge's");
        return Path.of(prefix);
    }

    public FakeGpu withGpus(List<String> pciAddresses) {
        gpus = List.copyOf(pciAddresses);
        return configure();
    }

    public FakeGpu with(Trait... more) {
        traits.addAll(List.of(more));
        return configure();
    }

    public FakeGpu withArchitecture(int major, int minor) {
        architecture = major + " " + minor;
        return configure();
    }

    /** For HIP: every kernel must also compile with the hipRTC of {@link #realRocm}, for this architecture. */
    public FakeGpu withRealCompiler() {
        realCompiler = realRocm().resolve("lib/libhiprtc.so").toString();
        return configure();
    }

    /** Returns the variables that give it to another process, which also heeds {@code CUDA_VISIBLE_DEVICES}. */
    public Map<String, String> environment() {
        String file = library.toString();
        return Map.of("GDA_GPU_DRIVER", file, "GDA_GPU_COMPILER", file, "FAKE_GPU_MACHINE", machine());
    }

    /** Returns how many contexts, allocations, pins, streams, graphs and modules are open. */
    public long openThings() {
        return variable(library, "fake_open_things");
    }

    /** Runs {@code action} once the GPU has been given work by {@code start}, and before any of that is done. */
    @SuppressWarnings("restricted")
    public void stall(Runnable start, Runnable action) {
        MemorySegment stalled = symbol(library, "fake_stalled").reinterpret(Long.BYTES);
        try {
            // A kernel that still runs could take the work.
            Linker.nativeLinker()
                    .downcallHandle(symbol(library, "fake_await_idle"), FunctionDescriptor.ofVoid())
                    .invokeExact();
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
        JAVA_LONG.varHandle().setVolatile(stalled, 0L, 1L);
        try {
            start.run();
            Eventually.await("work for the GPU", () -> variable(library, "fake_waiting") > 0);
            action.run();
        } finally {
            JAVA_LONG.varHandle().setVolatile(stalled, 0L, 0L);
        }
        Eventually.await("the GPU to go on", () -> variable(library, "fake_waiting") == 0);
    }

    /** In any process that has a stand-in: returns how many of its GPUs have had a context. */
    public static int gpusUsed() {
        Path installed = Path.of(System.getProperty(PROPERTIES.getFirst(), System.getenv("GDA_GPU_DRIVER")));
        return Long.bitCount(variable(installed, "fake_gpus_used"));
    }

    @Override
    public void close() {
        PROPERTIES.forEach(System::clearProperty);
    }

    @SuppressWarnings("EnumOrdinal") // fake_gpu.c lists them in the same order
    private String machine() {
        int bits = traits.stream().mapToInt(trait -> 1 << trait.ordinal()).sum();
        return bits + " " + architecture + " " + String.join(",", gpus) + " " + realCompiler;
    }

    @SuppressWarnings("restricted")
    private FakeGpu configure() {
        try (Arena arena = Arena.ofConfined()) {
            Linker.nativeLinker()
                    .downcallHandle(symbol(library, "fake_configure"), FunctionDescriptor.ofVoid(ADDRESS))
                    .invokeExact(arena.allocateFrom(machine()));
            return this;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    @SuppressWarnings("restricted")
    private static long variable(Path library, String name) {
        return symbol(library, name).reinterpret(Long.BYTES).get(JAVA_LONG, 0);
    }

    @SuppressWarnings("restricted")
    private static MemorySegment symbol(Path library, String name) {
        return SymbolLookup.libraryLookup(library, Arena.global()).findOrThrow(name);
    }

    private static synchronized Path build(String kind) {
        Prerequisites.requireProgram("g++", "g++");
        String source = resource("fake_gpu.c");
        int version = List.of(source, resource("fake_gpu_compile.sh")).hashCode();
        Path folder = Path.of(
                        System.getProperty("gda.test.root", ""),
                        "target",
                        "fake-gpu",
                        kind + Integer.toHexString(version))
                .toAbsolutePath();
        Path library = folder.resolve("driver.so");
        try {
            Files.createDirectories(folder);
            for (Map.Entry<String, String> file : FILES.entrySet()) {
                Path draft = Files.writeString(Files.createTempFile(folder, "draft", ""), resource(file.getKey()));
                Files.move(draft, folder.resolve(file.getValue()), StandardCopyOption.ATOMIC_MOVE);
            }
            if (!Files.exists(library)) {
                Path draft = Files.createTempFile(folder, "draft", "");
                CCompiler.sharedLibrary(
                        draft, source, "-O1", "-Wl,-Bsymbolic", "-D" + kind, "-DFOLDER=\"" + folder + "\"", "-pthread");
                Files.move(draft, library, StandardCopyOption.ATOMIC_MOVE);
            }
            return library;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String resource(String name) {
        try (InputStream in = FakeGpu.class.getResourceAsStream(name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
