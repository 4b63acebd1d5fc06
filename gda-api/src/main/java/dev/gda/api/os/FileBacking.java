package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.gda.api.GdaException;
import java.io.File;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The files behind mapped memory, which may shrink at any moment. The kernel makes the copies where it can, so a page that is gone
 * raises no signal. The rest of a file's last page reads as zeros, so its size is checked too. Thread-safe, but nothing
 * may run during or after {@link #close}.
 */
public final class FileBacking implements AutoCloseable {
    /** Closing such a descriptor does not release the process's locks on the file, as closing any other would. */
    private static final int O_PATH_AND_CLOEXEC = 0x280000;

    private static final int PATH_BYTES = 4097;
    private static final int NONE = -1;

    /** Shared anonymous memory, and the library's own, which is sealed. The kernel shows both as files. */
    private static final Pattern FIXED_SIZE = Pattern.compile(
            "anon_inode:.*|/(dev/zero|SYSV\\p{XDigit}+|anon_hugepage|memfd:" + MemoryFile.NAME + ") \\(deleted\\)");

    /** The descriptor is {@link #NONE} for a file that has no name and is not open here. Its size is then unknown. */
    private record Part(MappedRange range, int descriptor) {}

    private final MemorySegment memory;
    private final Part[] parts;

    /** Whether the library opened the file. The descriptor is then borrowed, and can be read. */
    private final boolean opened;

    private FileBacking(MemorySegment memory, List<Part> parts, boolean opened) {
        this.memory = memory;
        this.parts = parts.toArray(Part[]::new);
        this.opened = opened;
    }

    /** Returns null if no part of the memory can shrink. The kernel is asked, so it does not matter who mapped it. */
    public static @Nullable FileBacking find(MemorySegment memory) {
        if (memory.byteSize() == 0 || Arenas.isAllocatedHere(memory)) {
            return null;
        }
        MemoryFile own = MemoryFile.of(memory);
        if (own != null) {
            MemorySegment whole = own.segment();
            MappedRange range = new MappedRange(whole.address(), whole.address() + whole.byteSize(), 0, 0);
            return whole.isReadOnly()
                    ? new FileBacking(memory, List.of(new Part(range, own.descriptor())), true)
                    : null;
        }
        List<Part> parts = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            for (MappedRange range : MappedRange.within(memory.address(), memory.address() + memory.byteSize())) {
                addIfShrinkable(range, parts, arena);
            }
        } catch (RuntimeException e) {
            new FileBacking(memory, parts, false).close();
            throw e;
        }
        return parts.isEmpty() ? null : new FileBacking(memory, parts, false);
    }

    /** Tells whether the files still reach the end of a range. */
    public boolean reaches(long address, long bytes) {
        for (Part part : parts) {
            MappedRange range = part.range;
            long end = Math.min(address + bytes, range.end());
            if (end > Math.max(address, range.start())
                    && part.descriptor != NONE
                    && FileStatus.size(part.descriptor) < range.offset() + end - range.start()) {
                return false;
            }
        }
        return true;
    }

    /** Returns when the files were last changed, in nanoseconds since 1970, or 0 if that is unknown. */
    public long modifiedNanos() {
        long latest = 0;
        for (Part part : parts) {
            latest = Math.max(latest, FileStatus.modifiedNanos(part.descriptor));
        }
        return latest;
    }

    /** Copies into the memory at {@code address}, or out of it. Returns false if a file ends too early. */
    public boolean copy(boolean in, long address, MemorySegment other, long offset, long bytes) {
        if (!in && other.isReadOnly()) {
            throw new IllegalArgumentException("Cannot copy into read-only memory");
        }
        // Checked before a write, so that one which is refused writes nothing. Checked after any copy, because
        // truncation sets the size first and zeroes the rest of the page second.
        return (!in || reaches(address, bytes)) && move(in, address, other, offset, bytes) && reaches(address, bytes);
    }

    @Override
    public void close() {
        for (Part part : parts) {
            if (!opened && part.descriptor != NONE) {
                Libc.call("close", part.descriptor);
            }
        }
    }

    /** The kernel need not move a word whole, and cannot reach a Java array. */
    private boolean move(boolean in, long address, MemorySegment other, long offset, long bytes) {
        if (bytes <= Long.BYTES || !other.isNative() || !(opened || KernelCopy.MAY_ATTACH)) {
            long at = address - memory.address();
            return in
                    ? MappedFiles.copy(other, offset, memory, at, bytes)
                    : MappedFiles.copy(memory, at, other, offset, bytes);
        }
        return opened
                ? KernelCopy.fromFile(parts[0].descriptor, address - parts[0].range.start(), other, offset, bytes)
                : KernelCopy.within(in, address, other, offset, bytes);
    }

    private static void addIfShrinkable(MappedRange range, List<Part> parts, Arena arena) {
        MemorySegment path = arena.allocate(PATH_BYTES);
        String link = "/proc/self/map_files/" + Long.toHexString(range.start()) + "-" + Long.toHexString(range.end());
        String name = readLink(arena.allocateFrom(link), path);
        if (FIXED_SIZE.matcher(name).matches()) {
            return;
        }
        int descriptor = name.endsWith(" (deleted)") ? reopen(name, range.inode(), arena) : NONE;
        if (descriptor == NONE) {
            descriptor = open(path);
        }
        if (descriptor == NONE || FileStatus.isRegular(descriptor)) {
            parts.add(new Part(range, descriptor));
        } else {
            Libc.call("close", descriptor); // a device's memory
        }
    }

    /** Looks for a file that has lost its name among this process's descriptors. */
    private static int reopen(String name, long inode, Arena arena) {
        MemorySegment target = arena.allocate(PATH_BYTES);
        for (String number : Objects.requireNonNullElse(new File("/proc/self/fd").list(), new String[0])) {
            MemorySegment link = arena.allocateFrom("/proc/self/fd/" + number);
            int descriptor = readLink(link, target).equals(name) ? open(link) : NONE;
            if (descriptor != NONE && FileStatus.inode(descriptor) == inode) {
                return descriptor;
            } else if (descriptor != NONE) {
                Libc.call("close", descriptor);
            }
        }
        return NONE;
    }

    /** Leaves the bytes in {@code target}, and returns them as one character each, since a name need not be text. */
    private static String readLink(MemorySegment link, MemorySegment target) {
        long bytes = Libc.callLong("readlink", link.address(), target.address(), target.byteSize() - 1);
        return new String(target.asSlice(0, Math.max(0, bytes)).toArray(JAVA_BYTE), ISO_8859_1);
    }

    private static int open(MemorySegment path) {
        int descriptor = Libc.call("open", path.address(), O_PATH_AND_CLOEXEC);
        if (descriptor == -Libc.EMFILE) {
            throw new GdaException(
                    "Cannot register a mapped file: " + Libc.describe(descriptor) + ". Raise 'ulimit -n'.");
        }
        return Math.max(descriptor, NONE);
    }
}
