package dev.gda.job.fabric;

import dev.gda.api.GdaException;
import dev.gda.api.os.PciTree;
import dev.gda.api.spi.GpuFinder;
import dev.gda.api.spi.NicPort;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** The GPUs of this host, before any is opened. */
public final class HostGpus {
    private HostGpus() {}

    /** Returns the GPUs that the driver shows to this process; none without {@code gda-gpu}. */
    public static List<GpuFinder.Found> visible() {
        return finder().map(GpuFinder::visible).orElse(List.of());
    }

    /** Returns the GPUs on the PCI tree of these ports: those that the driver shows, or failing that all in sysfs. */
    public static List<GpuFinder.Found> beside(List<NicPort> ports) {
        if (ports.stream().allMatch(port -> port.pciAddress() == null)) {
            return List.of();
        }
        PciTree tree = new PciTree(ports.getFirst().sysfs());
        List<GpuFinder.Found> shown =
                visible().stream().filter(gpu -> tree.has(gpu.pciAddress())).toList();
        return shown.isEmpty()
                ? tree.gpus().stream()
                        .map(address -> new GpuFinder.Found(address, "known to sysfs only"))
                        .toList()
                : shown;
    }

    /** Returns the index of the visible GPU that is nearest to a port, or 0 if none is. */
    static int nearestTo(List<NicPort> ports, String name) {
        List<GpuFinder.Found> gpus = visible();
        return ports.stream()
                .filter(port -> port.name().equals(name))
                .findFirst()
                .flatMap(port -> IntStream.range(0, gpus.size())
                        .boxed()
                        .max(Comparator.comparingInt(
                                index -> port.closenessTo(gpus.get(index).pciAddress()))))
                .orElse(0);
    }

    /** Returns memory on a visible GPU, or null if there is none to be had. */
    static GpuFinder.@Nullable Sample sample(int index, long bytes) {
        try {
            return visible().isEmpty() ? null : finder().orElseThrow().sample(index, bytes);
        } catch (GdaException e) {
            LoggerFactory.getLogger(HostGpus.class).info("The NICs are not tried on GPU memory: {}", e.getMessage());
            return null;
        }
    }

    private static Optional<GpuFinder> finder() {
        return ServiceLoader.load(GpuFinder.class, HostGpus.class.getClassLoader())
                .findFirst();
    }
}
