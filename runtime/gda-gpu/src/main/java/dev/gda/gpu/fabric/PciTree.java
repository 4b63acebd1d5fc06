package dev.gda.gpu.fabric;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** How PCI devices hang together, from sysfs. */
record PciTree(Path sysfs) {
    static final PciTree OF_THIS_HOST = new PciTree(Path.of("/sys"));

    /** Returns a larger number for devices that share more bridges, or else a NUMA node; 0 if nothing is known. */
    int closeness(String first, @Nullable String second) {
        if (second == null) {
            return 0;
        }
        try {
            Path one = folderOf(first);
            Path other = folderOf(second);
            int shared = 0;
            while (shared < Math.min(one.getNameCount(), other.getNameCount())
                    && one.getName(shared).equals(other.getName(shared))) {
                shared++;
            }
            return 2 * shared + (nodeOf(one).equals(nodeOf(other)) ? 1 : 0);
        } catch (IOException notListed) {
            return 0;
        }
    }

    private Path folderOf(String address) throws IOException {
        return sysfs.resolve("bus/pci/devices").resolve(address).toRealPath();
    }

    private static String nodeOf(Path device) throws IOException {
        Path file = device.resolve("numa_node");
        return Files.exists(file) ? Files.readString(file) : "";
    }
}
