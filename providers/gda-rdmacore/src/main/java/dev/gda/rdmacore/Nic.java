package dev.gda.rdmacore;

import dev.gda.api.Capabilities.Atomics;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * What an RDMA device says of itself. Immutable.
 *
 * @param name the kernel's name for it
 * @param sysfs its folder under {@code /sys}
 * @param vendorId the PCI vendor or the IEEE OUI, as the driver pleases
 * @param partId the PCI device number
 * @param ports how many ports it has
 * @param atomics what its atomics are advertised to be
 * @param largestRegion the most bytes in one registration
 * @param deepestQueue the most requests in one queue
 * @param readsAsOrigin the most reads and atomics that a queue pair can have in flight
 * @param readsAsTarget the most that a queue pair can be answering
 */
public record Nic(
        String name,
        Path sysfs,
        int vendorId,
        int partId,
        int ports,
        Atomics atomics,
        long largestRegion,
        int deepestQueue,
        int readsAsOrigin,
        int readsAsTarget) {
    private static final int MOST_READS = 16;

    static Nic of(String name, Path sysfs, MemorySegment attributes) {
        long largestRegion = Ibv.DeviceAttr.MAX_MR_SIZE.get(attributes);
        return new Nic(
                name,
                sysfs,
                Ibv.DeviceAttr.VENDOR_ID.getInt(attributes),
                Ibv.DeviceAttr.VENDOR_PART_ID.getInt(attributes),
                Ibv.DeviceAttr.PHYS_PORT_CNT.getInt(attributes),
                switch (Ibv.DeviceAttr.ATOMIC_CAP.getInt(attributes)) {
                    case Ibv.ATOMIC_HCA -> Atomics.DEVICE;
                    case Ibv.ATOMIC_GLOB -> Atomics.CPU;
                    default -> Atomics.NONE;
                },
                largestRegion < 0 ? Long.MAX_VALUE : largestRegion,
                Ibv.DeviceAttr.MAX_QP_WR.getInt(attributes),
                Math.clamp(Ibv.DeviceAttr.MAX_QP_INIT_RD_ATOM.get(attributes), 1, MOST_READS),
                Math.clamp(Ibv.DeviceAttr.MAX_QP_RD_ATOM.get(attributes), 1, MOST_READS));
    }

    /** A NIC without atomics may refuse the very flag that allows them. */
    int atomicAccess() {
        return atomics == Atomics.NONE ? 0 : Ibv.ACCESS_REMOTE_ATOMIC;
    }

    /** Returns the PCI function that the device is, or is part of; null for a software device. */
    public @Nullable String pciAddress() {
        try {
            String nearest = null;
            for (Path part : sysfs.resolve("device").toRealPath()) {
                if (part.toString().matches("\\p{XDigit}{4,}:\\p{XDigit}{2}:\\p{XDigit}{2}\\.[0-7]")) {
                    nearest = part.toString();
                }
            }
            return nearest;
        } catch (IOException noParent) {
            return null;
        }
    }
}
