package dev.gda.testing;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * A stand-in libibverbs, for the setting {@code rdma.library}. Its behaviour is set, and what it saw is read, through the
 * variables at the top of {@code fake_verbs.c}. As a {@code @RegisterExtension} field it gives each test a fresh copy,
 * and checks afterwards that nothing leaked.
 */
public final class FakeVerbs implements BeforeEachCallback, AfterEachCallback {
    private static final int PORTS_PER_DEVICE = 2;
    private static final int GIDS_PER_DEVICE = 16;
    private static final int PATH_BYTES = 128;

    private final String moreSource;
    private final List<String> flags;
    private Path path;
    private SymbolLookup symbols;

    /** The library is compiled with {@code moreSource} appended: a vendor's functions, say. */
    public FakeVerbs(String moreSource, String... flags) {
        this.moreSource = moreSource;
        this.flags = new ArrayList<>(List.of(flags));
        // Calls within a copy must not reach an earlier copy, or the real library.
        this.flags.add("-Wl,-Bsymbolic");
    }

    public FakeVerbs() {
        this("");
    }

    @Override
    @SuppressWarnings("restricted")
    public void beforeEach(ExtensionContext context) throws IOException {
        Path built = context.getRoot()
                .getStore(ExtensionContext.Namespace.create(FakeVerbs.class))
                .getOrComputeIfAbsent(List.of(moreSource, flags), _ -> build(), Path.class);
        path = Files.createTempFile(built.getParent(), "verbs", ".so");
        Files.copy(built, path, StandardCopyOption.REPLACE_EXISTING);
        symbols = SymbolLookup.libraryLookup(path, Arena.global());
    }

    @Override
    public void afterEach(ExtensionContext context) throws IOException {
        if (symbols != null) {
            Files.delete(path);
            assertClean();
        }
    }

    public String path() {
        return path.toString();
    }

    public long get(String variable) {
        return get(variable, 0);
    }

    public long get(String array, int index) {
        long offset = (long) index * Long.BYTES;
        return (long) JAVA_LONG.varHandle().getVolatile(variable(array, offset + Long.BYTES), offset);
    }

    public FakeVerbs set(String variable, long value) {
        return set(variable, 0, value);
    }

    /** Sets a property of one device. */
    public FakeVerbs setDevice(int device, String variable, long value) {
        return set(variable, device, value);
    }

    /** Sets a property of one port. Devices count from 0, and ports from 1. */
    public FakeVerbs setPort(int device, int port, String variable, long value) {
        return set(variable, device * PORTS_PER_DEVICE + port - 1, value);
    }

    /** Sets an entry of a device's GID table. The type is an {@code ibv_gid_type}, or -1 for a hole. */
    public FakeVerbs setGid(int device, int index, int type, long high, long low) {
        int entry = device * GIDS_PER_DEVICE + index;
        return set("gid_type", entry, type).set("gid_high", entry, high).set("gid_low", entry, low);
    }

    /** Makes the set-up call after {@code successes} more fail. */
    public FakeVerbs failAfter(long successes, int errno) {
        return set("fail_at", get("steps") + successes).set("fail_errno", errno);
    }

    /** Sets the folder that stands for {@code /sys/class/infiniband}. */
    public FakeVerbs setSysfs(Path folder) {
        variable("sysfs_root", PATH_BYTES).setString(0, folder.toString());
        return this;
    }

    /** Fails if anything is still allocated, or if any call broke the rules of verbs. */
    public void assertClean() {
        if (get("live") != 0 || get("misuses") != 0) {
            throw new AssertionError(get("live") + " objects leaked, and " + get("misuses") + " calls were wrong");
        }
    }

    private Path build() {
        CCompiler.requireHeader("infiniband/verbs.h", "libibverbs-dev");
        try (InputStream source = FakeVerbs.class.getResourceAsStream("fake_verbs.c")) {
            Path folder = Files.createTempDirectory(Files.createDirectories(Path.of("target")), "fake-verbs");
            return CCompiler.sharedLibrary(
                    folder.toAbsolutePath().resolve("libfakeverbs.so"),
                    new String(source.readAllBytes(), UTF_8) + moreSource,
                    flags.toArray(String[]::new));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private FakeVerbs set(String array, int index, long value) {
        long offset = (long) index * Long.BYTES;
        JAVA_LONG.varHandle().setVolatile(variable(array, offset + Long.BYTES), offset, value);
        return this;
    }

    @SuppressWarnings("restricted")
    private MemorySegment variable(String name, long bytes) {
        return symbols.findOrThrow(name).reinterpret(bytes);
    }
}
