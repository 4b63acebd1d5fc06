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
import java.util.function.Function;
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
        return assemble(this, format, options, backEnd::createRings);
    }

    /** Makes a family's queue pair for a device, on rings from {@code maker}. */
    public static RingQueuePair assemble(
            AbstractDevice device, RingFormat format, QueuePairOptions options, Function<RingSizes, Rings> maker) {
        int requests = SendQueue.requestsInFlight(options);
        int inlineBytes = Math.min(device.capabilities().inlineLimit(), format.inlineLimit());
        RingSizes sizes = new RingSizes(
                requests,
                inlineBytes,
                format.sendEntries(requests, inlineBytes),
                options.receiveDepth(),
                options.isForKernels(),
                options.gpuRings());
        Rings rings = maker.apply(sizes);
        RingQueuePair queuePair;
        try {
            requireDepth(device, "send", rings.send(), sizes.sendEntries());
            requireDepth(device, "receive", rings.receive(), sizes.receives() + 1);
            requireDepth(device, "receive completion", rings.receiveCompletions(), sizes.receives() + 1);
            if (rings.sendCompletions().depth() > 1) {
                requireDepth(device, "send completion", rings.sendCompletions(), requests + 1);
            }
            queuePair = format.newQueuePair(device, rings, options);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, rings::release);
        }
        try {
            if (!options.isForKernels()) {
                queuePair.postReceives();
            }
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

    private static void requireDepth(AbstractDevice device, String kind, Ring ring, int entries) {
        if (ring.depth() < entries) {
            throw new GdaException(device + " made a " + kind + " ring of " + ring.depth() + " entries, where "
                    + entries + " are needed. Ask for a smaller queue depth, or use the verbs provider.");
        }
    }
}
