package dev.gda.gpu.fabric;

import static dev.gda.gpu.layout.Headers.TYPES;

import dev.gda.api.GdaException;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.layout.CValue;
import dev.gda.gpu.layout.Headers;
import dev.gda.ring.Ring;
import dev.gda.ring.SendSide;

/** Describes a queue pair's send side to kernels, as the {@code gda::Nic} of nic_queue.h. */
final class NicTable {
    private NicTable() {}

    /** Returns the {@code gda::QueueKind} of a NIC family, and throws if the headers have none. */
    static long kindOf(String family) {
        Long kind = Headers.QUEUE_KINDS.get(family);
        if (kind == null) {
            throw new GdaException("Kernels cannot write the rings of " + family + ": there is no device header gda/"
                    + family + ".h. Set GDA_GPU_POSTING=proxy, which serves every provider.");
        }
        return kind;
    }

    /** Pins the rings for a queue of {@code depth} requests. */
    static CValue describe(GpuResources resources, SendSide side, int depth) {
        CValue nic = TYPES.create("Nic")
                .set("kind", kindOf(side.family()))
                .set(
                        "counterOfRequest",
                        resources.allocate((long) depth * Long.BYTES).address())
                .set(
                        "doorbellOfRequest",
                        resources.allocate((long) depth * Long.BYTES).address())
                .set(
                        "table",
                        side.send().gpuAddress() == 0
                                ? resources.pin(side.table())
                                : side.send().gpuAddress()
                                        + side.send().entries().byteSize())
                .set("tableBytes", side.table().byteSize());
        Ring completions = side.completions();
        if (completions.gpuAddress() != 0) {
            try (GpuBuffer ring = resources.gpu.adoptMemory(
                    completions.gpuAddress(), completions.entries().byteSize())) {
                ring.copyFrom(completions.entries()); // zeroes may read as completions
            }
        }
        setRing(nic.field("send"), side.send(), resources);
        setRing(nic.field("completions"), side.completions(), resources);
        for (int index = 0; index < side.parameters().size(); index++) {
            nic.field("parameters").element(index).set(side.parameters().get(index));
        }
        return nic;
    }

    private static void setRing(CValue struct, Ring ring, GpuResources resources) {
        struct.set("entries", ring.gpuAddress() == 0 ? resources.pin(ring.entries()) : ring.gpuAddress())
                .set("depth", ring.depth())
                .set("stride", ring.stride())
                .set("id", Integer.toUnsignedLong(ring.id()))
                .set("doorbell", resources.pin(ring.doorbell()))
                .set("record", resources.pin(ring.record()))
                .set("start", ring.start())
                .set(
                        "shared",
                        ring.doorbell().byteSize() == 0
                                ? 0
                                : DoorbellRegisters.lockOf(ring.doorbell().address(), resources));
    }
}
