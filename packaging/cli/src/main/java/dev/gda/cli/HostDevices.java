package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.api.os.PciTree;
import dev.gda.api.spi.GpuFinder;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import dev.gda.job.fabric.HostGpus;
import dev.gda.mux.Providers;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * The host's GPUs and RDMA ports, and which belong together.
 *
 * @param network the ports that a job would use, with those among them that are down
 */
record HostDevices(List<GpuFinder.Found> gpus, List<NicPort> ports, List<NicPort> network) {
    static HostDevices find(List<Provider> candidates, Settings settings) {
        List<NicPort> ports = candidates.stream()
                .map(provider -> Providers.portsOf(provider, settings))
                .max(Comparator.comparingInt(List::size))
                .orElse(List.of());
        List<String> named = settings.get(Settings.DEVICES);
        List<GpuFinder.Found> beside = HostGpus.beside(ports);
        return new HostDevices(
                beside.isEmpty() ? HostGpus.visible() : beside,
                ports,
                named.isEmpty()
                        ? NicPort.widestNetwork(ports)
                        : ports.stream()
                                .filter(port -> named.contains(port.name())
                                        || named.contains(port.name().split(":", 2)[0]))
                                .toList());
    }

    /** Returns the usable ports that are nearest to a GPU; none if sysfs does not tell. */
    List<NicPort> nearest(GpuFinder.Found gpu) {
        int best = closeness(gpu);
        return network.stream()
                .filter(port -> port.isUp() && best != PciTree.UNKNOWN && port.closenessTo(gpu.pciAddress()) == best)
                .toList();
    }

    boolean isUsed(NicPort port) {
        return port.isUp() && network.contains(port);
    }

    /** Returns a line for each, after an empty one; or nothing if there are none. */
    String text() {
        StringBuilder text = new StringBuilder();
        for (int index = 0; index < gpus.size(); index++) {
            GpuFinder.Found gpu = gpus.get(index);
            String nics = nearest(gpu).stream().map(NicPort::name).collect(Collectors.joining(", "));
            text.append(line(
                    "GPU " + index,
                    gpu.pciAddress(),
                    gpu.name() + (nics.isEmpty() ? "" : "; " + where(gpu) + " " + nics)));
        }
        for (NicPort port : ports) {
            String link = port.gigabits() + " Gb/s " + (port.ethernet() ? "Ethernet" : "InfiniBand");
            text.append(line(
                    "NIC " + port.name(),
                    Objects.requireNonNullElse(port.pciAddress(), "software"),
                    Objects.requireNonNullElse(
                            port.problem(), link + (isUsed(port) ? "" : "; not used unless GDA_DEVICES names it"))));
        }
        return text.isEmpty() ? "" : "\n" + text;
    }

    private int closeness(GpuFinder.Found gpu) {
        return network.stream()
                .filter(NicPort::isUp)
                .mapToInt(port -> port.closenessTo(gpu.pciAddress()))
                .max()
                .orElse(PciTree.UNKNOWN);
    }

    private String where(GpuFinder.Found gpu) {
        return switch (closeness(gpu)) {
            case PciTree.OTHER_SOCKET -> "on another socket than";
            case PciTree.SAME_SOCKET, PciTree.SAME_ROOT -> "on one socket with";
            default -> "on one PCIe switch with";
        };
    }

    private static String line(String what, String place, String detail) {
        return String.format("%-14s %-13s %s%n", what, place, detail);
    }
}
