package dev.gda.testing;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;

/**
 * A stand-in GPU driver and compiler, which run kernels on the CPU: see {@code fake_gpu.c} and {@code
 * fake_gpu_kernel.h}. What they compile is kept under the checkout's {@code target}, for all modules' tests.
 */
public final class FakeGpu implements AutoCloseable {
    private static final List<String> PROPERTIES = List.of("gda.gpu.driver", "gda.gpu.compiler");
    private static final Map<String, String> FILES =
            Map.of("fake_gpu_kernel.h", "fake_gpu_kernel.h", "fake_gpu_compile.sh", "compile");

    private final Path library;

    private FakeGpu(Path library) {
        this.library = library;
        PROPERTIES.forEach(property -> System.setProperty(property, library.toString()));
    }

    /** Makes it this JVM's CUDA driver, until it is closed. */
    public static FakeGpu install() {
        return new FakeGpu(build("CUDA"));
    }

    public static FakeGpu installAsHip() {
        return new FakeGpu(build("HIP"));
    }

    /** Returns the variables that give it to another process. */
    public Map<String, String> environment() {
        return Map.of("GDA_GPU_DRIVER", library.toString(), "GDA_GPU_COMPILER", library.toString());
    }

    /** Returns how many contexts, allocations, pins, streams, graphs and modules are open. */
    @SuppressWarnings("restricted")
    public long openThings() {
        return SymbolLookup.libraryLookup(library, Arena.global())
                .findOrThrow("fake_open_things")
                .reinterpret(Long.BYTES)
                .get(JAVA_LONG, 0);
    }

    @Override
    public void close() {
        PROPERTIES.forEach(System::clearProperty);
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
