package dev.gda.sim.shape;

import dev.gda.api.GdaException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Where a server's devices sit, and the sysfs that says so. Each switch has a root complex and a PCI domain of its own,
 * which no real device is likely to have. GPUs are dealt out in order, and NICs from the far end: on real servers too, a
 * NIC's number says nothing of its place.
 */
record ServerBoard(int gpus, int nics, int switches, int sockets) {
    /** It is on the first socket, behind no switch. */
    static final String FRONT_END = "50ff:01:00.0";

    private static final int FIRST_DOMAIN = 0x5100;
    private static final int FIRST_GPU_BUS = 0x10;
    private static final int FIRST_NIC_BUS = 0x80;
    private static final Map<ServerBoard, Path> WRITTEN = new ConcurrentHashMap<>();

    String gpuAddress(int gpu) {
        return address(switchOfGpu(gpu), FIRST_GPU_BUS + gpu, 0);
    }

    String nicAddress(int nic) {
        return address(switchOfNic(nic), FIRST_NIC_BUS + nic, 0);
    }

    /** Returns a temporary folder, which goes when the JVM ends. */
    Path sysfs() {
        return WRITTEN.computeIfAbsent(this, _ -> {
            try {
                return write();
            } catch (IOException e) {
                throw new GdaException(
                        "Cannot write a simulated server's sysfs: " + e + ". Give java.io.tmpdir a writable folder.",
                        e);
            }
        });
    }

    private int switchOfGpu(int gpu) {
        return gpu * switches / gpus;
    }

    private int switchOfNic(int nic) {
        return (nics - 1 - nic) * switches / nics;
    }

    private Path write() throws IOException {
        Path root = temporary(Files.createTempDirectory("gda-sim-sysfs"));
        for (int gpu = 0; gpu < gpus; gpu++) {
            addToSwitch(root, switchOfGpu(gpu), FIRST_GPU_BUS + gpu, "0x030200", "0x10de");
        }
        for (int nic = 0; nic < nics; nic++) {
            addToSwitch(root, switchOfNic(nic), FIRST_NIC_BUS + nic, "0x020000", "0x0000");
        }
        add(root, Path.of("pci50ff:00", "50ff:00:01.0", FRONT_END), 0, "0x020000", "0x0000");
        return root;
    }

    /** The way down is the root complex, its port, and the switch's upstream and downstream ports. */
    private void addToSwitch(Path root, int number, int bus, String kind, String vendor) throws IOException {
        Path way = Path.of(
                "pci%04x:00".formatted(FIRST_DOMAIN + number),
                address(number, 0, 8),
                address(number, 1, 0),
                address(number, 2, bus),
                address(number, bus, 0));
        add(root, way, number * sockets / switches, kind, vendor);
    }

    private static void add(Path root, Path way, int socket, String kind, String vendor) throws IOException {
        Path device = folder(root.resolve("devices").resolve(way));
        temporary(Files.writeString(device.resolve("numa_node"), socket + "\n"));
        temporary(Files.writeString(device.resolve("class"), kind + "\n"));
        temporary(Files.writeString(device.resolve("vendor"), vendor + "\n"));
        temporary(
                Files.createSymbolicLink(folder(root.resolve("bus/pci/devices")).resolve(way.getFileName()), device));
    }

    private static Path folder(Path path) throws IOException {
        if (!Files.exists(path)) {
            folder(path.resolve("..").normalize());
            temporary(Files.createDirectory(path));
        }
        return path;
    }

    /** They are deleted in reverse order, so folders are empty by then. */
    private static Path temporary(Path path) {
        path.toFile().deleteOnExit();
        return path;
    }

    private static String address(int number, int bus, int function) {
        return "%04x:%02x:%02x.%d".formatted(FIRST_DOMAIN + number, bus, function / 8, function % 8);
    }
}
