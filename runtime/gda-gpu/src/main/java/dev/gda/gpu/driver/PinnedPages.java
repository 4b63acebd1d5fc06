package dev.gda.gpu.driver;

import dev.gda.api.GdaException;
import dev.gda.api.os.Mapping;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The host pages that are pinned for GPUs. A driver pins each page once, and queues share the pages of their doorbells,
 * so they are counted. Thread-safe.
 */
final class PinnedPages {
    private static final class Pages {
        final long start;
        final long end;
        final boolean ours;
        int users;

        Pages(long start, long end, boolean ours) {
            this.start = start;
            this.end = end;
            this.ours = ours;
        }
    }

    private final TreeMap<Long, Pages> pinned = new TreeMap<>();

    synchronized Attachment pin(DriverContext context, long address, long bytes, boolean readOnly) {
        long page = Mapping.pageSize();
        List<Pages> held = new ArrayList<>();
        try {
            for (long at = address & -page, end = (address + bytes + page - 1) & -page; bytes > 0 && at < end; ) {
                Map.Entry<Long, Pages> below = pinned.floorEntry(at);
                Long above = pinned.higherKey(at);
                Pages pages = below != null && below.getValue().end > at
                        ? below.getValue()
                        : register(context, at, above == null ? end : Math.min(above, end), readOnly);
                pages.users++;
                held.add(pages);
                at = pages.end;
            }
            long first = bytes == 0 ? 0 : context.result(DriverCall.PINNED_ADDRESS, address, 0);
            if (held.size() > 1
                    && context.result(DriverCall.PINNED_ADDRESS, address + bytes - 1, 0) != first + bytes - 1) {
                throw new GdaException(
                        "Cannot pin memory that shares a page with other pinned memory. Align it to pages.");
            }
            return new Attachment(first, () -> release(context, held));
        } catch (RuntimeException e) {
            release(context, held);
            throw e;
        }
    }

    private Pages register(DriverContext context, long start, long end, boolean readOnly) {
        Driver driver = context.driver;
        int flags = driver.value(Constant.PIN_FOR_ALL) | (readOnly ? driver.value(Constant.PIN_READ_ONLY) : 0);
        // Memory that its owner has pinned is used as it is.
        boolean ours = !isPinned(context, start) || !isPinned(context, end - 1);
        int status = ours ? context.status(DriverCall.PIN, start, end - start, flags) : 0;
        // A NIC's doorbell is no memory, and the driver must be told so.
        if (status != 0
                && context.status(DriverCall.PIN, start, end - start, flags | driver.value(Constant.PIN_REGISTERS))
                        != 0) {
            throw new GdaException("Cannot pin " + (end - start) + " bytes of host memory for the GPU, as "
                    + driver.describe(DriverCall.PIN, status) + ". A NIC's doorbell needs the NVIDIA module option"
                    + " NVreg_RegistryDwords=PeerMappingOverride=1; a mapped file must be copied to other memory.");
        }
        Pages pages = new Pages(start, end, ours);
        pinned.put(start, pages);
        return pages;
    }

    private static boolean isPinned(DriverContext context, long address) {
        return Driver.resultOr(0, out -> context.status(DriverCall.PINNED_ADDRESS, out, address, 0)) != 0;
    }

    private synchronized void release(DriverContext context, List<Pages> held) {
        for (Pages pages : held) {
            if (--pages.users == 0) {
                pinned.remove(pages.start);
                if (pages.ours) {
                    context.status(DriverCall.UNPIN, pages.start);
                }
            }
        }
        held.clear();
    }
}
