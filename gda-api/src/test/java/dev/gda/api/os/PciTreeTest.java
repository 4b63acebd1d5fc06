package dev.gda.api.os;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PciTreeTest {
    @TempDir
    Path sysfs;

    @Test
    void aSwitchIsNearerThanARootPortAndThatThanANodeAndThatThanNothing() throws IOException {
        device("pci0000:00/port1/switch/a/gpu", 0);
        device("pci0000:00/port1/switch/b/sameSwitch", 0);
        device("pci0000:00/port2/sameRoot", 0);
        device("pci0000:40/port1/sameNode", 0);
        device("pci0000:80/port1/otherNode", 1);
        List<Integer> closeness = Stream.of(null, "otherNode", "sameNode", "sameRoot", "sameSwitch")
                .map(nic -> new PciTree(sysfs).closeness("gpu", nic))
                .toList();
        assertThat(closeness).isSorted().doesNotHaveDuplicates();
        assertThat(closeness).startsWith(PciTree.UNKNOWN, PciTree.OTHER_SOCKET, PciTree.SAME_SOCKET, PciTree.SAME_ROOT);
        assertThat(new PciTree(sysfs).closeness("gpu", "unlisted")).isZero();
    }

    @Test
    void gpusAreToldFromTheBoardsOwnGraphicsAndFromTheirVendorsOtherDevices() throws IOException {
        List<String> kinds = List.of(
                "mi300 0x1002 0x120000", "h100 0x10de 0x030200", "bmc 0x1a03 0x030000", "nvswitch 0x10de 0x068000");
        for (String kind : kinds) {
            String[] words = kind.split(" ");
            Path folder = device("pci0000:00/" + words[0], 0);
            Files.writeString(folder.resolve("vendor"), words[1] + "\n");
            Files.writeString(folder.resolve("class"), words[2] + "\n");
        }
        assertThat(new PciTree(sysfs).gpus()).containsExactly("h100", "mi300");
        assertThat(new PciTree(sysfs.resolve("none")).gpus()).isEmpty();
    }

    private Path device(String path, int node) throws IOException {
        Path folder = Files.createDirectories(sysfs.resolve("devices").resolve(path));
        Files.writeString(folder.resolve("numa_node"), node + "\n");
        Files.createSymbolicLink(
                Files.createDirectories(sysfs.resolve("bus/pci/devices")).resolve(folder.getFileName()), folder);
        return folder;
    }
}
