package dev.gda.rdmacore;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.discovery.Services;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.RingProvider;
import dev.gda.ring.RingQueuePair;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Rings for GPU kernels on a NIC that the CPU drives through libibverbs. That is for processors on which Java cannot order
 * a request before its doorbell: a kernel has fences of its own. Thread-safe.
 */
public final class KernelRings {
    private KernelRings() {}

    /** Returns a queue pair whose send side is to be detached, or null if no family on the path reveals this NIC's rings. */
    public static @Nullable RingQueuePair create(AbstractDevice device, RdmaContext context, QueuePairOptions options) {
        for (Provider provider :
                Services.loadAll(ServiceLoader.load(Provider.class, KernelRings.class.getClassLoader()), _ -> {})) {
            if (provider instanceof RingProvider direct && direct.source() instanceof VendorSource vendor) {
                try {
                    return vendor.queuePairOn(device, context, options);
                } catch (ProviderUnavailableException e) {
                    LoggerFactory.getLogger(KernelRings.class)
                            .debug("{} has no {} rings: {}", device, provider.name(), e.getMessage());
                }
            }
        }
        return null;
    }
}
