package dev.gda.cli.perf;

import dev.gda.api.Settings;
import dev.gda.gpu.Gpu;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Tests whose ranks are threads that share the first GPU. */
interface GpuFamily extends Family {
    /** Returns the text of some kernels. */
    static String source(String file) {
        try (InputStream in = Objects.requireNonNull(GpuFamily.class.getResourceAsStream(file))) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    default @Nullable String unavailableReason(int ranks, Settings settings) {
        return Gpu.obstacle();
    }

    @Override
    default int processes(int ranks) {
        return 1;
    }
}
