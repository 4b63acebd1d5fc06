package dev.gda.gpu.fabric;

import dev.gda.api.GpuMemory;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.os.Arenas;
import dev.gda.api.spi.GpuDirect;
import dev.gda.api.spi.GpuFinder;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.driver.GpuSettings;
import dev.gda.gpu.driver.PinnedStages;
import dev.gda.gpu.driver.SharedContext;
import java.util.function.Function;

/** Answers for the GPU that owns the memory. */
public final class DriverGpuDirect implements GpuDirect {
    /** For the service loader. It loads no library. */
    public DriverGpuDirect() {}

    @Override
    public <T> T withDmaBuf(GpuMemory memory, Function<GpuMemory, T> register) {
        return withOwner(memory, context -> DmaBuf.with(context, memory, register));
    }

    @Override
    public GpuFinder.Sample sample(GpuMemory near, long bytes) {
        return withOwner(near, context -> DriverGpus.sampleOf(Gpu.adopt(context.handle), bytes));
    }

    @Override
    public String pciAddress(GpuMemory memory) {
        return withOwner(memory, context -> context.pciAddress);
    }

    @Override
    public boolean ordersWrites(GpuMemory memory, Settings settings) {
        return !settings.get(GpuSettings.FLUSH) && withOwner(memory, SharedContext::ordersNicWrites);
    }

    @Override
    public Runnable pin(SharedMemory stage, GpuMemory near) {
        return withOwner(near, context -> {
            Runnable unpin = PinnedStages.pin(context, stage.segment());
            context.retain();
            return () -> {
                context.streams.defer(() -> {
                    unpin.run();
                    Arenas.closeEventually(stage::close);
                });
                context.release();
            };
        });
    }

    private static <T> T withOwner(GpuMemory memory, Function<SharedContext, T> use) {
        SharedContext context = SharedContext.owning(memory.address());
        try {
            return use.apply(context);
        } finally {
            context.release();
        }
    }
}
