package dev.gda.shm;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.DescriptorServer;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.os.Pipe;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Where a device posts what its peers need to see: which regions are registered, the state of its queue pairs, and
 * their messages. Only the owner writes here, and peers map it read-only.
 *
 * <p>Cells are cut from sparse sheets and never reused, so a peer that looks late still sees a cell's last state. The
 * owner lets go of a sheet with its last cell. Thread-safe.
 */
final class Board implements AutoCloseable {
    static final long SHEET_BYTES = 16 << 20;

    private final DescriptorServer server;
    private final Pipe lifeline = Pipe.open();
    private @Nullable Sheet current;
    private boolean hasRolledOver;

    Board(DescriptorServer server) {
        this.server = server;
    }

    /** Returns zeroed memory. */
    synchronized Cell allocate(long bytes, long alignment) {
        Sheet sheet = current;
        if (sheet == null || sheet.used + alignment + bytes > SHEET_BYTES) {
            Sheet full = sheet;
            sheet = new Sheet();
            current = sheet;
            if (full != null) {
                hasRolledOver = true;
                full.drop();
            }
        }
        long offset = Math.ceilDiv(sheet.used, alignment) * alignment;
        sheet.used = offset + bytes;
        sheet.holders++;
        return new Cell(sheet, offset, bytes);
    }

    @Override
    public synchronized void close() {
        Cleanup cleanup = new Cleanup();
        if (current != null) {
            cleanup.run(current::drop);
            current = null;
        }
        cleanup.run(lifeline::close).finish();
    }

    /** A piece of the board. */
    final class Cell {
        final MemorySegment memory;
        private final Sheet sheet;
        private final long offset;

        private Cell(Sheet sheet, long offset, long bytes) {
            this.sheet = sheet;
            this.offset = offset;
            this.memory = sheet.file.segment().asSlice(offset, bytes);
        }

        /** Writes what {@link PeerBoards#open} reads. */
        void describe(WireWriter out) {
            sheet.ticket.write(out);
            out.putLong(offset);
        }

        void free() {
            synchronized (Board.this) {
                sheet.drop();
                // Long-lived cells keep the first sheet, so an idle later one would be more than the device began with.
                if (hasRolledOver && sheet.equals(current) && sheet.holders == 1) {
                    current = null;
                    sheet.drop();
                }
            }
        }
    }

    private final class Sheet {
        final MemoryFile file = MemoryFile.create(SHEET_BYTES);
        final Ticket ticket = server.offer(file.descriptor(), lifeline.reader());
        long used;
        int holders = 1; // the board itself, while this is the current sheet

        void drop() {
            if (--holders == 0) {
                server.withdraw(ticket);
                file.close();
            }
        }
    }
}
