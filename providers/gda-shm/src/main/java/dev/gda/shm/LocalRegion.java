package dev.gda.shm;

import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.MappedFiles;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.os.Ticket;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Memory that is registered with this device. Peers learn nothing of it until it is first described, so memory that is
 * only the local side of transfers is cheap to register.
 *
 * <p>Whoever reaches the memory by its address, or on behalf of a peer, holds this object's monitor and checks
 * {@link #isUsable}, or else calls {@link #hold}.
 */
final class LocalRegion extends Extent implements Registration {
    static final long REGISTERED = 1;

    /** The memory, for any thread. Once it is freed, access throws. */
    final MemorySegment memory;

    /** Set for GPU memory, whose segment is empty. */
    final GpuSharing.@Nullable Shared gpu;

    final boolean mayShrink;

    private final ShmDevice device;
    private final MemorySegment original;
    private final @Nullable Arena viewArena;
    private final @Nullable MemoryFile file;
    private final Reach reach;
    private Board.@Nullable Cell state;
    private @Nullable Ticket ticket;
    private @Nullable UUID secret;
    private boolean released;
    private int holders;

    @SuppressWarnings("MustBeClosedChecker") // release closes the arena
    LocalRegion(ShmDevice device, LocalMemory local) {
        super(local.address(), local.size(), local.rights());
        this.device = device;
        original = Objects.requireNonNullElse(local.segment(), MemorySegment.NULL);
        gpu = local.gpu() == null ? null : GpuAccess.open(device.gpus, local.gpu());
        file = local.shared() == null ? null : MemoryFile.of(original);
        mayShrink = local.mayShrink();
        reach = Reach.of(local);
        viewArena = Arenas.isConfined(original) ? Arena.ofShared() : null;
        memory = viewArena == null ? original : Arenas.view(original, viewArena);
    }

    /** False also if the caller has freed the memory without closing the region. */
    boolean isAllocated() {
        return original.scope().isAlive();
    }

    /** Tells whether a range that it covers lies past the end of a mapped file that has shrunk. */
    boolean isCutShort(long from, long bytes) {
        return mayShrink && bytes > 0 && !MappedFiles.reaches(memory, from - address + bytes - 1);
    }

    /** Call it after an access, for a file that shrank during that. */
    void raiseFault() {
        if (mayShrink) {
            MappedFiles.raiseFault();
        }
    }

    synchronized boolean isUsable() {
        return !released && isAllocated();
    }

    void requireUsable() {
        if (!isUsable()) {
            throw new Refusal(Status.LOCAL_PROTECTION, "the region of local key " + key + " was closed or freed");
        }
    }

    /** Holds deregistration off until {@link #drop}, without keeping other copies out. Not for a wait on a peer. */
    synchronized void hold() {
        requireUsable();
        holders++;
    }

    synchronized void drop() {
        holders--;
    }

    private synchronized boolean isHeld() {
        return holders > 0;
    }

    synchronized boolean hasSecret(long high, long low) {
        return secret != null
                && ((secret.getMostSignificantBits() ^ high) | (secret.getLeastSignificantBits() ^ low)) == 0;
    }

    @Override
    public void describe(WireWriter out) {
        if (state == null) {
            state = device.board.allocate(Long.BYTES, Long.BYTES);
            Words.release(state.memory, 0, REGISTERED);
        }
        out.putInt(key).putEnum(reach);
        if (file != null && reach != Reach.OWNER) {
            if (ticket == null) {
                ticket = device.server.offer(file.descriptor());
            }
            ticket.write(out);
            out.putLong(address - file.segment().address());
        }
        if (gpu != null) {
            out.putBytes(gpu.describe());
        }
        if (reach != Reach.MAPPING) {
            UUID shared = secret();
            out.putLong(shared.getMostSignificantBits()).putLong(shared.getLeastSignificantBits());
        }
        state.describe(out);
    }

    @Override
    public void release() {
        device.locals.remove(this);
        synchronized (this) {
            released = true;
        }
        while (isHeld()) {
            Waiter.giveWay();
        }
        Cleanup cleanup = new Cleanup();
        Board.Cell cell = state;
        if (cell != null) {
            Words.release(cell.memory, 0, 0);
            cleanup.run(cell::free);
        }
        if (ticket != null) {
            device.server.withdraw(ticket);
            cleanup.run(() -> device.writers.awaitNoneIn(key));
        }
        if (gpu != null) {
            cleanup.run(() -> device.writers.awaitNoneIn(key)).run(gpu::close);
        }
        if (viewArena != null) {
            cleanup.run(() -> Arenas.close(viewArena));
        }
        cleanup.finish();
    }

    private synchronized UUID secret() {
        if (secret == null) {
            secret = UUID.randomUUID();
        }
        return secret;
    }
}
