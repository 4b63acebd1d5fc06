package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;

/** What a rank on this host needs to reach some GPU memory: as it is within a process, and else by IPC. */
public final class GpuExport {
    private static final long THIS_PROCESS = new SecureRandom().nextLong();

    final long process;
    public final long context;
    public final String pciAddress;
    public final long address;
    public final long size;

    /** Where the memory lies in its allocation, of which IPC shares the whole. */
    final long offset;

    /** Empty if the driver cannot share it. */
    final byte[] ipcHandle;

    public GpuExport(DriverContext owner, long address, long size) {
        long base = Driver.resultOr(0, out -> owner.status(DriverCall.ADDRESS_RANGE, out, 0, address));
        this.process = THIS_PROCESS;
        this.context = owner.handle;
        this.pciAddress = owner.pciAddress;
        this.address = address;
        this.size = size;
        this.offset = address - base;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment handle = arena.allocate(Constant.IPC_HANDLE_BYTES.cuda, Long.BYTES);
            boolean shared = base != 0 && owner.status(DriverCall.IPC_EXPORT, handle.address(), base) == 0;
            this.ipcHandle = shared ? handle.toArray(JAVA_BYTE) : new byte[0];
        }
    }

    public GpuExport(byte[] description) {
        WireReader in = new WireReader(description, "description of GPU memory");
        process = in.getLong();
        context = in.getLong();
        pciAddress = in.getString();
        address = in.getLong();
        size = in.getLong(0, Long.MAX_VALUE);
        offset = in.getLong(0, Long.MAX_VALUE);
        ipcHandle = in.getBytes();
        if (ipcHandle.length != 0 && ipcHandle.length != Constant.IPC_HANDLE_BYTES.cuda) {
            throw in.damaged("its handle has " + ipcHandle.length + " bytes");
        }
    }

    public byte[] describe() {
        return new WireWriter()
                .putLong(process)
                .putLong(context)
                .putString(pciAddress)
                .putLong(address)
                .putLong(size)
                .putLong(offset)
                .putBytes(ipcHandle)
                .toBytes();
    }

    public long address() {
        return address;
    }

    public long size() {
        return size;
    }

    /** Returns whether kernels of this context can use the memory directly, once it is attached. */
    public boolean canBeMappedIn(DriverContext user) {
        return size > 0 && (isOfThisProcess() || ipcHandle.length > 0) && user.canMap(pciAddress);
    }

    boolean isOfThisProcess() {
        return process == THIS_PROCESS;
    }
}
