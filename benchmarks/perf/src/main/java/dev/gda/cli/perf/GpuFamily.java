package dev.gda.cli.perf;

import dev.gda.api.Settings;
import dev.gda.gpu.Gpu;
import org.jspecify.annotations.Nullable;

/** Tests whose ranks are threads that share the first GPU. */
interface GpuFamily extends Family {
    @Override
    default @Nullable String unavailableReason(int ranks, Settings settings) {
        return Gpu.obstacle();
    }

    @Override
    default int processes(int ranks) {
        return 1;
    }
}
