package dev.gda.gpu.driver;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.security.SecureRandom;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a rank on this host needs to reach some GPU memory: as it is within a process, and else by handles. Thread-safe. */
public final class GpuExport {
    private static final long THIS_PROCESS = new SecureRandom().nextLong();

    final long process;
    public final long context;
    public final String pciAddress;
    public final long address;
    public final long size;

    /** None on the owner's side. */
    final GpuHandles handles;

    private final @Nullable Supplier<GpuOffer> offering;
    private @Nullable GpuOffer offer;

    /** The owner's side. If it is {@linkplain #describe described}, it must be closed. */
    public GpuExport(DriverContext owner, long address, long size, Allocations allocations) {
        this.process = THIS_PROCESS;
        this.context = owner.handle;
        this.pciAddress = owner.pciAddress;
        this.address = address;
        this.size = size;
        this.handles = GpuHandles.NONE;
        this.offering = size == 0 ? null : () -> new GpuOffer(owner, address, size, allocations);
    }

    public GpuExport(byte[] description) {
        WireReader in = new WireReader(description, "description of GPU memory");
        process = in.getLong();
        context = in.getLong();
        pciAddress = in.getString();
        address = in.getLong();
        size = in.getLong(0, Long.MAX_VALUE);
        handles = GpuHandles.read(in);
        offering = null;
    }

    public byte[] describe() {
        return describe(true);
    }

    /** Without {@code withHandles}, the result serves only this process. */
    public synchronized byte[] describe(boolean withHandles) {
        if (withHandles && offer == null && offering != null) {
            offer = offering.get();
        }
        WireWriter out = new WireWriter()
                .putLong(process)
                .putLong(context)
                .putString(pciAddress)
                .putLong(address)
                .putLong(size);
        (offer == null ? handles : offer.handles).write(out);
        return out.toBytes();
    }

    /** Withdraws the handles, without waiting for those who have opened them. */
    public synchronized void close() {
        if (offer != null) {
            offer.close();
        }
    }

    /** After {@link #close}: returns whether it is another library's memory, and a neighbour still has it open. */
    public synchronized boolean isUnsafeToFree() {
        return offer != null && offer.handles.isCallers() && offer.isLeased();
    }

    /** Returns whether kernels of this context can load and store there, if it can be attached. */
    public boolean canBeMappedIn(DriverContext user) {
        return size > 0 && user.canMap(pciAddress);
    }

    boolean isOfThisProcess() {
        return process == THIS_PROCESS;
    }
}
