package dev.gda.api.os;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How PCI devices hang together, from the sysfs at this root. Immutable. */
public record PciTree(Path sysfs) {
    // The steps of closeness. Each bridge that two devices share adds one to SAME_ROOT.
    public static final int UNKNOWN = 0;
    public static final int OTHER_SOCKET = 1;
    public static final int SAME_SOCKET = 2;
    public static final int SAME_ROOT = 3;

    private static final Set<String> GPU_VENDORS = Set.of("0x10de", "0x1002");

    /** Returns a larger number for devices that are nearer to each other. */
    public int closeness(String first, @Nullable String second) {
        if (second == null) {
            return UNKNOWN;
        }
        try {
            Path top = sysfs.resolve("devices").toRealPath();
            Path one = top.relativize(folderOf(first).toRealPath());
            Path other = top.relativize(folderOf(second).toRealPath());
            int shared = 0;
            while (shared < Math.min(one.getNameCount(), other.getNameCount())
                    && one.getName(shared).equals(other.getName(shared))) {
                shared++;
            }
            boolean oneNode = read(first, "numa_node").equals(read(second, "numa_node"));
            return oneNode ? SAME_SOCKET + shared : OTHER_SOCKET;
        } catch (IOException notListed) {
            return UNKNOWN;
        }
    }

    public boolean has(String address) {
        return Files.exists(folderOf(address));
    }

    /** Returns the addresses of NVIDIA's and AMD's GPUs, in the order of the bus. */
    public List<String> gpus() {
        try (Stream<Path> all = Files.list(folderOf(""))) {
            return all.map(device -> String.valueOf(device.getFileName()))
                    .filter(this::isGpu)
                    .sorted()
                    .toList();
        } catch (IOException noPci) {
            return List.of();
        }
    }

    /** Class 0x03 is a display controller; an MI300 calls itself a processing accelerator, 0x12. */
    private boolean isGpu(String address) {
        return read(address, "class").matches("0x(03|12).*") && GPU_VENDORS.contains(read(address, "vendor"));
    }

    private Path folderOf(String address) {
        return sysfs.resolve("bus/pci/devices").resolve(address);
    }

    private String read(String address, String attribute) {
        try {
            return Files.readString(folderOf(address).resolve(attribute)).strip();
        } catch (IOException absent) {
            return "";
        }
    }
}
