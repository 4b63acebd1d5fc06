package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Region;
import dev.gda.api.spi.GpuDirect;
import dev.gda.api.spi.GpuFinder;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Decides whether a device moves GPU memory itself, or the memory must be staged. A NIC may register memory that it cannot
 * reach, so each is tried on each GPU once. Thread-safe.
 */
public final class GpuRegistrar {
    /**
     * A region, or else why the memory must be staged, as a clause.
     *
     * @param failedTrial whether only this NIC and this GPU are known to be at fault
     */
    public record Outcome(@Nullable Region region, String obstacle, boolean failedTrial) {}

    private record Path(Device nic, String gpu) {}

    private final GpuDirect driver;

    /** How each trial failed; empty if it did not. */
    private final Map<Path, String> trials = new HashMap<>();

    public GpuRegistrar(GpuDirect driver) {
        this.driver = driver;
    }

    /** Takes memory of a kind that the driver serves. */
    public Outcome register(Device device, GpuMemory memory, Set<Access> rights) {
        if (!device.capabilities().gpuMemory()) {
            return new Outcome(null, "that takes only host memory. An RDMA NIC with GPUDirect is faster.", false);
        }
        try {
            boolean byNic = memory.size() > 0 && !device.capabilities().copiesWithinHost();
            String failure = byNic ? trial(device, memory) : "";
            if (!failure.isEmpty()) {
                return new Outcome(null, failure, true);
            }
            Region region = byNic && memory.dmaBuf() == GpuMemory.NO_DMA_BUF
                    ? driver.withDmaBuf(memory, form -> device.register(form, rights))
                    : device.register(memory, rights);
            return new Outcome(region, "", false);
        } catch (GdaException refused) {
            if (Thread.currentThread().isInterrupted()) {
                throw refused;
            }
            return new Outcome(null, "there is no GPUDirect. " + refused.getMessage(), false);
        }
    }

    private synchronized String trial(Device nic, GpuMemory near) {
        String known = trials.computeIfAbsent(new Path(nic, driver.pciAddress(near)), path -> {
            GpuFinder.Sample sample;
            try {
                sample = driver.sample(near, Long.BYTES);
            } catch (GdaException full) {
                return null; // no fault of the NIC's, which is tried at a later window
            }
            try (sample;
                    Region word = sample.register(nic, Set.of(Access.READ, Access.WRITE))) {
                String failure = SelfTest.failureToReach(nic, word);
                return failure.isEmpty()
                        ? ""
                        : "that NIC registers memory of GPU " + path.gpu + " and cannot reach it (" + failure
                                + "). Turn the IOMMU or PCIe's ACS off, or set iommu=pt.";
            }
        });
        return Objects.requireNonNullElse(known, "");
    }
}
