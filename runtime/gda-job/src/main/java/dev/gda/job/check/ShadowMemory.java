package dev.gda.job.check;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * For each byte of this rank's memory, the operations that a later one must be compared with, in order of arrival. Bytes
 * with the same operations share a cell, so its size follows the number of operations and not their length.
 */
final class ShadowMemory {
    private final int limit;
    private final TreeMap<Long, Cell> cells = new TreeMap<>();

    /** The same cells. Most operations are on a word that is a cell of its own, and need not search the tree. */
    private final Map<Long, Cell> byStart = new HashMap<>();

    private final SequencedSet<MemoryAccess> history = new LinkedHashSet<>();

    /** The completions that others imply, which would otherwise form chains of any length. */
    private final Deque<Completion> implied = new ArrayDeque<>();

    /** What the forgotten writes knew. Any flag may be one of them. */
    private final long[] forgotten;

    ShadowMemory(int ranks, int limit) {
        this.limit = limit;
        this.forgotten = new long[ranks];
    }

    /** Adds an operation, and returns an earlier one that it races with, if there is any. */
    @Nullable
    MemoryAccess add(MemoryAccess access) {
        MemoryAccess rival = null;
        cutOut(access.start, access.end);
        for (long at = access.start; at < access.end; ) {
            Cell cell = byStart.get(at);
            if (cell == null) {
                cell = put(
                        at,
                        Math.min(access.end, Objects.requireNonNullElse(cells.ceilingKey(at), access.end)),
                        List.of());
            }
            for (MemoryAccess earlier : cell.accesses) {
                if (rival == null && earlier.conflictsWith(access) && !earlier.isOrderedBefore(access)) {
                    rival = earlier;
                }
            }
            cell.accesses.add(access);
            access.cells++;
            at = cell.end;
        }
        history.add(access);
        return rival;
    }

    /** Drops what an operation that has taken effect makes needless. */
    void settle(MemoryAccess access) {
        boolean changed = false;
        for (Cell cell : overlapping(access.start, access.end)) {
            for (int i = cell.accesses.indexOf(access) - 1; i >= 0; i--) {
                MemoryAccess earlier = cell.accesses.get(i);
                if (earlier.held == null && access.replaces(earlier)) {
                    inheritPayload(access, earlier);
                    cell.accesses.remove(i);
                    leaveCell(earlier);
                    changed = true;
                }
            }
        }
        if (changed) {
            tidy(access.start, access.end);
        }
    }

    /** Returns the writes to these bytes that have not landed, the oldest on each byte first. */
    List<MemoryAccess> heldOn(long start, long end) {
        List<MemoryAccess> held = new ArrayList<>();
        for (Cell cell : overlapping(start, end)) {
            for (MemoryAccess access : cell.accesses) {
                if (access.held != null) {
                    held.add(access);
                }
            }
        }
        return held;
    }

    /** Notes that a rank has read these bytes, and returns what it learns by that. */
    long[] observe(long start, long end, Moment reader) {
        long[] learnt = forgotten.clone();
        for (Cell cell : overlapping(start, end)) {
            for (MemoryAccess access : cell.accesses) {
                if (access.kind.writes() && access.held == null && access.witness(reader)) {
                    access.issued.addTo(learnt);
                }
            }
        }
        return learnt;
    }

    /** Has whoever knows of {@code later} know of {@code earlier}. */
    void imply(Completion later, Completion earlier) {
        later.implies = earlier;
        implied.add(earlier);
        if (implied.size() > limit) {
            implied.remove().forget();
        }
    }

    /** Returns the operation to {@link #forget} next, if there are too many. */
    @Nullable
    MemoryAccess surplus() {
        return history.size() > limit ? history.getFirst() : null;
    }

    List<MemoryAccess> accessesTo(CheckedMemory memory) {
        long start = memory.segment.address();
        return overlapping(start, start + memory.segment.byteSize()).stream()
                .flatMap(cell -> cell.accesses.stream())
                .filter(access -> access.memory.equals(memory))
                .distinct()
                .toList();
    }

    /** Forgets an operation that has landed, on the assumption that it is ordered before all to come. */
    void forget(MemoryAccess access) {
        if (access.kind.writes()) {
            access.issued.addTo(forgotten);
        }
        access.forget();
        remove(access);
    }

    void remove(MemoryAccess access) {
        for (Cell cell : overlapping(access.start, access.end)) {
            cell.accesses.remove(access);
        }
        history.remove(access);
        tidy(access.start, access.end);
    }

    /** A signal that has been added to vouches for the payloads of all its updates. */
    private void inheritPayload(MemoryAccess access, MemoryAccess earlier) {
        if (earlier.payload == null || !access.kind.isOnWord() || earlier.isCompleteAt(access.issued)) {
            return;
        }
        if (access.payload == null) {
            access.payload = earlier.payload;
        } else {
            imply(access.payload, earlier.payload);
        }
    }

    private void leaveCell(MemoryAccess access) {
        if (--access.cells == 0) {
            history.remove(access);
        }
    }

    private Collection<Cell> overlapping(long start, long end) {
        Cell only = byStart.get(start);
        if (only != null && only.end >= end) {
            return List.of(only);
        }
        Map.Entry<Long, Cell> first = cells.floorEntry(start);
        return cells.subMap(first != null && first.getValue().end > start ? first.getKey() : start, end)
                .values();
    }

    /** Sees to it that no cell crosses either end of a range. */
    private void cutOut(long start, long end) {
        Cell only = byStart.get(start);
        if (only != null && only.end == end) {
            return;
        }
        Map.Entry<Long, Cell> last = cells.lowerEntry(end);
        if (last == null || last.getValue().end <= start) {
            put(start, end, List.of());
        } else {
            split(start);
            split(end);
        }
    }

    private Cell put(long start, long end, List<MemoryAccess> accesses) {
        Cell cell = new Cell(end, accesses);
        Long key = start;
        cells.put(key, cell);
        byStart.put(key, cell);
        return cell;
    }

    private void split(long at) {
        Map.Entry<Long, Cell> before = cells.lowerEntry(at);
        if (before != null && before.getValue().end > at) {
            Cell cell = before.getValue();
            put(at, cell.end, cell.accesses);
            cell.end = at;
            cell.accesses.forEach(access -> access.cells++);
        }
    }

    /** Removes empty cells, and joins neighbours that have become equal. */
    private void tidy(long start, long end) {
        Cell only = byStart.get(start);
        if (only != null && only.end == end && !only.reachesOutside(start)) {
            if (only.accesses.isEmpty()) {
                cells.remove(start);
                byStart.remove(start);
            }
            return;
        }
        long from = Objects.requireNonNullElse(cells.lowerKey(start), start);
        Cell previous = null;
        for (var entries = cells.subMap(from, true, end, true).entrySet().iterator(); entries.hasNext(); ) {
            Map.Entry<Long, Cell> entry = entries.next();
            Cell cell = entry.getValue();
            if (cell.accesses.isEmpty()) {
                byStart.remove(entry.getKey());
                entries.remove();
            } else if (previous != null && previous.end == entry.getKey() && previous.accesses.equals(cell.accesses)) {
                previous.end = cell.end;
                cell.accesses.forEach(this::leaveCell);
                byStart.remove(entry.getKey());
                entries.remove();
            } else {
                previous = cell;
            }
        }
    }

    private static final class Cell {
        final List<MemoryAccess> accesses;
        long end;

        Cell(long end, List<MemoryAccess> accesses) {
            this.end = end;
            this.accesses = new ArrayList<>(accesses);
        }

        boolean reachesOutside(long start) {
            for (MemoryAccess access : accesses) {
                if (access.start < start || access.end > end) {
                    return true;
                }
            }
            return false;
        }
    }
}
