package dev.gda.server.memory;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.spi.GpuCopier;
import dev.gda.server.BufferClosedException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A served file. Where a node has many, it is open only while it is in use, and is then found again by its path. */
public final class FileMemory extends ServedMemory {
    /** A file's number alone would not do: a new file often gets that of one just deleted. */
    private record Identity(@Nullable Object key, long size, FileTime created, FileTime modified) {
        static @Nullable Identity of(Path path) {
            try {
                BasicFileAttributes file = Files.readAttributes(path, BasicFileAttributes.class);
                return file.isRegularFile()
                        ? new Identity(file.fileKey(), file.size(), file.creationTime(), file.lastModifiedTime())
                        : null;
            } catch (IOException gone) {
                return null;
            }
        }
    }

    private final Path path;
    private final OpenFiles files;
    private final Runnable park = this::park;
    private @Nullable Identity identity;
    private @Nullable SharedMemory mapped;

    /** Whether it stays open until the buffer closes. */
    private boolean pinned;

    private boolean recalled;

    private FileMemory(
            BufferTable<ServedMemory> table, OpenFiles files, Path path, long size, @Nullable Identity identity) {
        super(table, size, Set.of(Access.READ), BufferName.Kind.FILE);
        this.files = files;
        this.path = path.toAbsolutePath();
        this.identity = identity;
    }

    public static FileMemory of(BufferTable<ServedMemory> table, OpenFiles files, Path path) {
        Identity identity = Identity.of(path);
        if (identity != null && files.isFull() && Files.isReadable(path)) {
            return new FileMemory(table, files, path, identity.size, identity);
        }
        SharedMemory mapped = SharedMemory.map(path);
        FileMemory file = new FileMemory(table, files, path, mapped.segment().byteSize(), identity);
        file.adopt(mapped);
        return file;
    }

    @Override
    public synchronized MemorySegment segment() {
        MemorySegment segment = mapped().segment();
        pin();
        return segment;
    }

    @Override
    public synchronized GpuCopier.Window open() {
        return new HostWindow(mapped().segment());
    }

    @Override
    public @Nullable Placement placement(Device device) {
        makeRoom();
        synchronized (this) { // or it could be parked by a thread that has not seen this use
            return super.placement(device);
        }
    }

    @Override
    public boolean isWritable() {
        return false;
    }

    @Override
    public boolean makeRoom() {
        if (!keepIfOpen()) {
            return files.makeRoom();
        }
        files.trim();
        return true;
    }

    @Override
    protected Region register(Device device, Set<Access> given) {
        return device.register(mapped(), 0, size, given);
    }

    @Override
    protected void invalidate() {
        if (mapped != null) {
            mapped.close();
            pin();
            mapped = null;
            pinned = false;
            files.closed();
        }
    }

    @Override
    protected void onUnheld() {
        if (recalled) {
            park();
        }
    }

    private SharedMemory mapped() {
        requireOpen();
        if (mapped != null) {
            return mapped;
        }
        requireUnchanged();
        SharedMemory opened = SharedMemory.map(path);
        try {
            requireUnchanged();
        } catch (RuntimeException e) {
            opened.close();
            throw e;
        }
        return adopt(opened);
    }

    private synchronized SharedMemory adopt(SharedMemory opened) {
        mapped = opened;
        files.opened(park);
        return opened;
    }

    private void requireUnchanged() {
        if (!Objects.equals(identity, Identity.of(path))) {
            throw new BufferClosedException(path + " has been changed, replaced or deleted since it was mapped");
        }
    }

    private synchronized boolean keepIfOpen() {
        if (mapped != null) {
            keep();
        }
        return mapped != null;
    }

    private void keep() {
        recalled = false;
        if (!pinned) {
            files.used(park);
        }
    }

    private void pin() {
        if (!pinned) {
            pinned = true;
            files.exempt(park);
        }
    }

    /** Closes the file but not the buffer, as soon as nobody can be reading it. */
    private synchronized void park() {
        if (mapped == null || pinned) {
            return;
        }
        if (isInLocalUse()) {
            keep();
            return;
        }
        recalled = recall();
        if (recalled) {
            return;
        }
        Identity now = Identity.of(path);
        if (now == null || identity == null || !Objects.equals(now.key, identity.key) || now.size != size) {
            pin(); // it could not be found again
        } else {
            identity = now;
            invalidate();
            deregister();
        }
    }
}
