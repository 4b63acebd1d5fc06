package dev.gda.ring;

import dev.gda.api.Capabilities;
import dev.gda.api.GdaException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.base.SendQueue;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** The device of every direct provider: one family's queue pairs over one back end. */
public final class RingDevice extends AbstractDevice {
    private final RingFormat format;
    private final RingBackEnd backEnd;
    private final List<Registered> registered = new CopyOnWriteArrayList<>();
    private volatile boolean ownsBackEnd;

    /** The back end is taken on trust, and stays open; {@link RingProvider#open} gives a tested device that owns it. */
    public RingDevice(
            String provider,
            String name,
            Capabilities capabilities,
            Settings settings,
            RingFormat format,
            RingBackEnd backEnd) {
        super(provider, name, capabilities, settings);
        this.format = format;
        this.backEnd = backEnd;
    }

    /** Returns the name of the family whose formats the rings have. */
    public String family() {
        return format.family();
    }

    /**
     * Copies into registered host memory, in the NIC's place and with its checks.
     *
     * @return false if no writable region with this key holds the range
     */
    public boolean deliver(MemorySegment source, long offset, int bytes, long address, int key) {
        for (Registered region : registered) {
            MemorySegment target = region.memory.segment();
            long at = address - region.memory.address();
            if (target != null && region.key == key && at >= 0 && at <= target.byteSize() - bytes) {
                if (target.isReadOnly()) {
                    return false;
                }
                MemorySegment.copy(source, offset, target, at, bytes);
                return true;
            }
        }
        return false;
    }

    @Override
    public @Nullable String pciAddress() {
        return backEnd.pciAddress();
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        Registered region = new Registered(memory, backEnd.register(memory));
        registered.add(region);
        return region;
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        return backEnd.importMemory(memory, in);
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        int requests = SendQueue.requestsInFlight(options);
        int inlineBytes = capabilities().inlineLimit();
        RingSizes sizes =
                new RingSizes(requests, inlineBytes, format.sendEntries(requests, inlineBytes), options.receiveDepth());
        Rings rings = backEnd.createRings(sizes);
        RingQueuePair queuePair;
        try {
            requireDepth("send", rings.send(), sizes.sendEntries());
            requireDepth("receive", rings.receive(), sizes.receives() + 1);
            requireDepth("receive completion", rings.receiveCompletions(), sizes.receives() + 1);
            if (rings.sendCompletions().depth() > 1) {
                requireDepth("send completion", rings.sendCompletions(), requests + 1);
            }
            queuePair = format.newQueuePair(this, rings, options);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, rings::release);
        }
        try {
            queuePair.postReceives();
            return queuePair;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, queuePair::close);
        }
    }

    @Override
    protected void release() {
        if (ownsBackEnd) {
            backEnd.close();
        }
    }

    void ownBackEnd() {
        ownsBackEnd = true;
    }

    /** Registers memory that closes with a queue pair, and not with the device's regions. */
    Registration registerPrivate(LocalMemory memory) {
        return backEnd.register(memory);
    }

    private void requireDepth(String kind, Ring ring, int entries) {
        if (ring.depth() < entries) {
            throw new GdaException(this + " made a " + kind + " ring of " + ring.depth() + " entries, where " + entries
                    + " are needed. Ask for a smaller queue depth, or use the verbs provider.");
        }
    }

    private final class Registered implements Registration {
        private final LocalMemory memory;
        private final Registration registration;
        private final int key;

        Registered(LocalMemory memory, Registration registration) {
            this.memory = memory;
            this.registration = registration;
            this.key = registration.key();
        }

        @Override
        public int key() {
            return key;
        }

        @Override
        public void describe(WireWriter out) {
            registration.describe(out);
        }

        @Override
        public void release() {
            registered.remove(this);
            registration.release();
        }
    }
}
