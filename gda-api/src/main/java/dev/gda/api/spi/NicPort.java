package dev.gda.api.spi;

import dev.gda.api.os.PciTree;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A port of an RDMA NIC, as it is found without being opened. Immutable.
 *
 * @param name what {@link Provider#open} takes
 * @param model equal for NICs of one make and type
 * @param ethernet false for InfiniBand
 * @param gigabits its rate, or 0 if it has a problem
 * @param sysfs the root of the sysfs that lists it
 * @param pciAddress null for a software device
 * @param problem why it cannot be used and what to do about it, or null if it can
 */
public record NicPort(
        String name,
        String model,
        boolean ethernet,
        int gigabits,
        Path sysfs,
        @Nullable String pciAddress,
        @Nullable String problem) {
    /**
     * Returns the ports that are worth using together, in the order of their names: the like ports with the most
     * bandwidth between them, and those of their model that have at least half their rate. The others tend to be on a
     * front-end network, which these cannot reach. A port with a problem stays, so that the later ones keep their places.
     */
    public static List<NicPort> widestNetwork(List<NicPort> all) {
        if (all.isEmpty()) {
            // Spares a start without NICs the linking of the comparators.
            return List.of();
        }
        Comparator<NicPort> byName =
                Comparator.comparingInt((NicPort port) -> port.name.length()).thenComparing(NicPort::name);
        return all.stream()
                .filter(NicPort::isUp)
                .min(Comparator.comparingLong((NicPort port) -> -port.gigabitsOfItsLike(all))
                        .thenComparingInt(port -> -port.gigabits)
                        .thenComparing(NicPort::ethernet)
                        .thenComparing(byName))
                .stream()
                .flatMap(leader -> all.stream().filter(leader::leads))
                .sorted(byName)
                .toList();
    }

    /** Returns the most bandwidth that like ports have between them, in Gb/s. */
    public static long bandwidth(List<NicPort> all) {
        return all.stream().mapToLong(port -> port.gigabitsOfItsLike(all)).max().orElse(0);
    }

    public boolean isUp() {
        return problem == null;
    }

    /** Returns a number that is larger the nearer the port is to a PCI device, such as a GPU; 0 if that is not known. */
    public int closenessTo(String otherPciAddress) {
        return new PciTree(sysfs).closeness(otherPciAddress, pciAddress);
    }

    private boolean leads(NicPort other) {
        return isOfKind(other) && (!other.isUp() || (other.gigabits <= gigabits && 2 * other.gigabits >= gigabits));
    }

    private long gigabitsOfItsLike(List<NicPort> all) {
        return gigabits
                * all.stream()
                        .filter(other -> isOfKind(other) && other.gigabits == gigabits)
                        .count();
    }

    private boolean isOfKind(NicPort other) {
        return model.equals(other.model) && ethernet == other.ethernet;
    }
}
