package dev.gda.proxy.staging;

import dev.gda.api.GpuMemory;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.spi.GpuSharing;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Registered GPU memory, as the staging thread copies it. Thread-safe. */
public final class StagedMemory {
    /** What peers name it by, and its lkey if it is staged here too. */
    public final int token;

    final LocalMemory memory;
    final GpuMemory gpu;

    private final GpuSharing driver;
    private final RegionTable<StagedMemory> table;
    private GpuSharing.@Nullable Shared opened;
    private boolean closed;

    StagedMemory(LocalMemory memory, GpuSharing driver, RegionTable<StagedMemory> table, boolean openNow) {
        this.memory = memory;
        this.gpu = Objects.requireNonNull(memory.gpu());
        this.driver = driver;
        this.table = table;
        this.opened = openNow ? driver.open(gpu) : null;
        this.token = table.add(RegionTable.LOCAL, this);
    }

    /** Its copies, and this call, throw {@link IllegalStateException} once the region has closed. */
    synchronized GpuSharing.Shared open() {
        if (closed) {
            throw new IllegalStateException("This region is closed");
        }
        if (opened == null) {
            opened = driver.open(gpu);
        }
        return opened;
    }

    long offsetOf(long address) {
        return address - memory.address();
    }

    /** Waits for a copy that is under way. */
    public synchronized void close() {
        closed = true;
        table.remove(RegionTable.LOCAL, token, this);
        if (opened != null) {
            opened.close();
        }
    }
}
