package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.Region;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.MemoryFile;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The {@link Region} of every provider. */
final class RegisteredRegion implements Region {
    private static final Logger LOG = LoggerFactory.getLogger(Region.class);

    private final AbstractDevice device;
    private final LocalMemory memory;
    private final Registration registration;
    private final boolean ownsFile;
    private final Bounds.Entry bounds;
    private volatile boolean closed;

    RegisteredRegion(AbstractDevice device, LocalMemory memory, Registration registration, boolean ownsFile) {
        this.device = device;
        this.memory = memory;
        this.registration = registration;
        this.ownsFile = ownsFile;
        this.bounds = device.localBounds.add(device.instance(), registration.key(), memory.address(), memory.size());
        LOG.trace("register {} bytes with key {} on {}", memory.size(), registration.key(), device);
    }

    @Override
    public long address() {
        return memory.address();
    }

    @Override
    public long size() {
        return memory.size();
    }

    @Override
    public int key() {
        requireOpen();
        return registration.key();
    }

    @Override
    public Set<Access> rights() {
        return memory.rights();
    }

    @Override
    public MemorySegment segment() {
        requireOpen();
        MemorySegment segment = memory.segment();
        if (segment == null) {
            throw new IllegalStateException(
                    "This region is GPU memory, which the CPU cannot read. Copy it to the host.");
        }
        return segment;
    }

    @Override
    public synchronized byte[] descriptor() {
        requireOpen();
        WireWriter out = new WireWriter();
        new RemoteMemory(device.instance(), address(), size(), rights()).write(out);
        registration.describe(out);
        return Descriptor.REGION.seal(device.dialect(), out);
    }

    @Override
    public void close() {
        Cleanup cleanup = new Cleanup();
        // A second closer waits here, so that it too returns only once nothing can land.
        synchronized (this) {
            if (closed) {
                return;
            }
            closed = true;
            LOG.trace("deregister {} bytes with key {} on {}", size(), registration.key(), device);
            device.localBounds.remove(bounds);
            cleanup.run(registration::release);
        }
        device.forget(this);
        MemoryFile file = memory.file();
        if (file != null) {
            file.detach(this);
            if (ownsFile) {
                cleanup.run(file::close);
            }
        }
        cleanup.finish();
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("This region is closed. Register the memory again to use it.");
        }
    }
}
