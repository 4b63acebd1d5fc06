package dev.gda.gpu.fabric;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.GpuFinder;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.Driver;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.SharedContext;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;

/** Finds GPUs by asking their driver. */
public final class DriverGpus implements GpuFinder {
    /** For the service loader. It loads no library. */
    public DriverGpus() {}

    @Override
    public List<Found> visible() {
        return IntStream.range(0, Gpu.count())
                .mapToObj(index -> new Found(
                        Driver.get().text(DriverCall.DEVICE_PCI, index).toLowerCase(Locale.ROOT),
                        Driver.get().text(DriverCall.DEVICE_NAME, index)))
                .toList();
    }

    @Override
    public Sample sample(int index, long bytes) {
        return sampleOf(Gpu.open(index), bytes);
    }

    /** The result takes the GPU over. */
    static Sample sampleOf(Gpu gpu, long bytes) {
        try {
            return new Lent(gpu, gpu.allocate(bytes));
        } catch (RuntimeException e) {
            throw Cleanup.after(e, gpu::close);
        }
    }

    private record Lent(Gpu gpu, GpuBuffer buffer) implements Sample {
        @Override
        public Region register(Device device, Set<Access> rights) {
            SharedContext context = SharedContext.adopt(gpu.handle());
            try {
                return DmaBuf.with(context, buffer.memory(), memory -> device.register(memory, rights));
            } finally {
                context.release();
            }
        }

        @Override
        public void close() {
            gpu.close();
        }
    }
}
