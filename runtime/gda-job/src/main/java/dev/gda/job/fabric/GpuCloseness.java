package dev.gda.job.fabric;

import dev.gda.api.os.PciTree;
import dev.gda.api.spi.GpuFinder;
import dev.gda.api.spi.NicPort;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.MeshGroup;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * How near each rank's NICs are to its GPU, as {@link OwnNics} takes it. NICs are chosen before any GPU is opened, so a
 * rank is expected to take the visible GPU that has its local index. The calls that return all ranks' are collective.
 */
final class GpuCloseness {
    private final MeshGroup group;
    private final RailTable table;
    private final List<NicPort> ports;

    final List<List<Integer>> expected = new ArrayList<>();

    GpuCloseness(MeshGroup group, Placement placement, RailTable table, List<NicPort> ports) {
        this.group = group;
        this.table = table;
        this.ports = ports;
        if (table.count() == 1) {
            expected.addAll(Collections.nCopies(group.size(), List.of()));
            return;
        }
        Set<String> taken = new HashSet<>();
        for (WireReader in : group.agree("finding the GPUs", () -> {
            List<GpuFinder.Found> gpus = HostGpus.beside(ports);
            int index = placement.localIndex(group.rank());
            String gpu = gpus.isEmpty() ? "" : gpus.get(index % gpus.size()).pciAddress();
            return write(new WireWriter().putString(gpu), gpu.isEmpty() ? List.of() : to(gpu));
        })) {
            // Ranks beyond the GPUs are likely to use none, and are spread over all NICs.
            boolean first = taken.add(placement.hostOf(expected.size()) + " " + in.getString());
            expected.add(first ? read(in) : List.of());
        }
    }

    /** Returns all ranks' closeness to the GPUs that they have opened. One whose NIC is near its GPU changes nothing. */
    List<List<Integer>> toOpened(String call, String gpu, int ownRail) {
        return group
                .agree(call, () -> {
                    List<Integer> actual = to(gpu);
                    int best = table.up(group.rank()).stream()
                            .mapToInt(actual::get)
                            .max()
                            .orElseThrow();
                    return write(new WireWriter(), actual.get(ownRail) == best ? expected.get(group.rank()) : actual);
                })
                .stream()
                .map(GpuCloseness::read)
                .toList();
    }

    /** Returns how near this rank's NIC on each rail is to a GPU. */
    List<Integer> to(String gpu) {
        return IntStream.range(0, table.count())
                .mapToObj(rail -> {
                    RailTable.Slot slot = table.find(group.rank(), rail);
                    return ports.stream()
                            .filter(port -> slot != null && port.name().equals(slot.name()))
                            .map(port -> port.closenessTo(gpu))
                            .findFirst()
                            .orElse(PciTree.UNKNOWN);
                })
                .toList();
    }

    private static WireWriter write(WireWriter out, List<Integer> closeness) {
        out.putInt(closeness.size());
        closeness.forEach(out::putInt);
        return out;
    }

    private static List<Integer> read(WireReader in) {
        return IntStream.range(0, in.getCount()).mapToObj(_ -> in.getInt()).toList();
    }
}
