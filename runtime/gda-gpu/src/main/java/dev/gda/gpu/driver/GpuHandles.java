package dev.gda.gpu.driver;

import dev.gda.api.Settings;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What another process opens to reach some GPU memory.
 *
 * @param offset where the memory starts in what they map
 * @param isCallers whether another library frees it, and not this one
 * @param ipc the IPC handle of its allocation, or nothing
 * @param parts with an IPC handle, one ticket for the lease to hold while that is open; else the handles of virtual
 *     memory, in order; or none, if the driver cannot share it
 */
@SuppressWarnings("ArrayRecordComponent") // never compared
record GpuHandles(long offset, boolean isCallers, byte[] ipc, List<Part> parts) {
    static final GpuHandles NONE = new GpuHandles(0, false, new byte[0], List.of());

    /** It has either a ticket or a fabric handle. */
    record Part(long bytes, @Nullable Ticket ticket, byte[] fabric) {
        Ticket.Grant redeem() {
            return Objects.requireNonNull(ticket)
                    .redeem("a neighbour's GPU memory", Settings.defaults().get(Settings.STARTUP));
        }
    }

    static GpuHandles read(WireReader in) {
        long offset = in.getLong(0, Long.MAX_VALUE);
        boolean isCallers = in.getBoolean();
        byte[] ipc = in.getBytes();
        List<Part> parts = new ArrayList<>();
        for (int count = in.getCount(); count > 0; count--) {
            long bytes = in.getLong(1, Long.MAX_VALUE);
            byte[] fabric = in.getBytes();
            if (fabric.length != 0 && (fabric.length != Constant.FABRIC_HANDLE_BYTES.cuda || ipc.length != 0)) {
                throw in.damaged("its fabric handle has " + fabric.length + " bytes");
            }
            parts.add(new Part(bytes, fabric.length == 0 ? Ticket.read(in) : null, fabric));
        }
        if (ipc.length != 0 && (ipc.length != Constant.IPC_HANDLE_BYTES.cuda || parts.size() != 1)) {
            throw in.damaged("its handle has " + ipc.length + " bytes");
        }
        return new GpuHandles(offset, isCallers, ipc, parts);
    }

    void write(WireWriter out) {
        out.putLong(offset).putBoolean(isCallers).putBytes(ipc).putInt(parts.size());
        for (Part part : parts) {
            out.putLong(part.bytes).putBytes(part.fabric);
            if (part.ticket != null) {
                part.ticket.write(out);
            }
        }
    }

    boolean isVirtual() {
        return ipc.length == 0 && !parts.isEmpty();
    }
}
