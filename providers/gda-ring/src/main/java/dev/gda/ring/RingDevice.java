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
import org.jspecify.annotations.Nullable;

/** The device of every direct provider: one family's queue pairs over one back end. Thread-safe. */
public final class RingDevice extends AbstractDevice {
    private final RingFormat format;
    private final RingBackEnd backEnd;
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

    @Override
    public @Nullable String pciAddress() {
        return backEnd.pciAddress();
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        return backEnd.register(memory);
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

    private void requireDepth(String kind, Ring ring, int entries) {
        if (ring.depth() < entries) {
            throw new GdaException(this + " made a " + kind + " ring of " + ring.depth() + " entries, where " + entries
                    + " are needed. Ask for a smaller queue depth, or use the verbs provider.");
        }
    }
}
