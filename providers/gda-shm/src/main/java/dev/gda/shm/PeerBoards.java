package dev.gda.shm;

import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.api.os.Ticket;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The sheets of peers' {@link Board}s that a device has mapped, each once. Thread-safe. */
final class PeerBoards implements AutoCloseable {
    private final Map<UUID, Sheet> sheets = new HashMap<>();
    private final Lifelines lifelines = new Lifelines();
    private final int self = Libc.call("getpid");
    private final Duration limit;

    PeerBoards(Duration limit) {
        this.limit = limit;
    }

    /** Reads what {@link Board.Cell#describe} wrote. */
    Cell open(WireReader in, long bytes, String what) {
        Ticket ticket = Ticket.read(in);
        long offset = in.getLong(0, Board.SHEET_BYTES - bytes);
        if (offset % Long.BYTES != 0) {
            throw in.damaged("it holds a misaligned offset");
        }
        Sheet sheet = hold(ticket.token());
        if (sheet == null) {
            // Without the lock, so that one stopped peer does not hold up the others.
            try (Ticket.Grant grant = ticket.redeem(what, limit)) {
                if (grant.descriptors().size() != 2) {
                    throw in.damaged("its ticket is for something else");
                }
                sheet = add(ticket.token(), grant);
            }
        }
        return new Cell(sheet, sheet.mapping.segment().asSlice(offset, bytes));
    }

    @Override
    public void close() {
        lifelines.close();
    }

    private synchronized @Nullable Sheet hold(UUID token) {
        Sheet sheet = sheets.get(token);
        if (sheet != null) {
            sheet.holders++;
        }
        return sheet;
    }

    private synchronized Sheet add(UUID token, Ticket.Grant grant) {
        Sheet sheet = hold(token);
        if (sheet == null) {
            Mapping mapping = new Mapping(grant.descriptors().getFirst(), 0, Board.SHEET_BYTES, false);
            try {
                // A peer in this process cannot die alone, and many thread ranks would use up the descriptors.
                Lifelines.Line line = grant.process() == self
                        ? lifelines.unwatched()
                        : lifelines.watch(grant.descriptors().getLast());
                sheet = new Sheet(token, mapping, line, grant.process());
            } catch (RuntimeException e) {
                mapping.close();
                throw e;
            }
            sheets.put(token, sheet);
        }
        return sheet;
    }

    private void drop(Sheet sheet) {
        synchronized (this) {
            if (--sheet.holders > 0) {
                return;
            }
            sheets.remove(sheet.token);
        }
        lifelines.forget(sheet.line);
        sheet.mapping.close();
    }

    /** A read-only piece of a peer's board. Its contents are the peer's word, and are checked before use. */
    final class Cell {
        final MemorySegment memory;
        final Lifelines.Line line;
        private final Sheet sheet;

        private Cell(Sheet sheet, MemorySegment memory) {
            this.sheet = sheet;
            this.memory = memory;
            this.line = sheet.line;
        }

        /** Returns the owner's process id, or 0 if this PID namespace cannot see it. */
        int process() {
            return sheet.process;
        }

        void drop() {
            PeerBoards.this.drop(sheet);
        }
    }

    private static final class Sheet {
        final UUID token;
        final Mapping mapping;
        final Lifelines.Line line;
        final int process;
        int holders = 1;

        Sheet(UUID token, Mapping mapping, Lifelines.Line line, int process) {
            this.token = token;
            this.mapping = mapping;
            this.line = line;
            this.process = process;
        }
    }
}
