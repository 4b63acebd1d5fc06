package dev.gda.verbs;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.base.SelfTest;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import dev.gda.rdmacore.KernelRings;
import dev.gda.rdmacore.RdmaContext;
import dev.gda.rdmacore.RdmaPorts;
import dev.gda.ring.Barriers;
import java.lang.invoke.MethodHandles;
import org.jspecify.annotations.Nullable;

/** One port of an RDMA NIC. */
final class VerbsDevice extends AbstractDevice {
    static final String NAME = "verbs";

    /** How many inline bytes to ask for. More makes every WQE of the NIC's send queue larger. */
    static final Setting<Integer> INLINE = Setting.integer("verbs.inline", 64, QueuePair.MESSAGE_LIMIT, 1024);

    private static final int INLINE_STEP = 16;

    private final RdmaContext context;

    private VerbsDevice(RdmaContext context, Capabilities capabilities, Settings settings) {
        super(NAME, context.name(), capabilities, settings);
        this.context = context;
    }

    static Device open(String name, Settings settings) {
        Capabilities claimed;
        try (RdmaContext context = RdmaPorts.open(MethodHandles.lookup(), name, settings)) {
            claimed = context.capabilities(inlineLimit(context, settings.get(INLINE)));
        }
        return SelfTest.open(
                claimed,
                proven -> new VerbsDevice(RdmaPorts.open(MethodHandles.lookup(), name, settings), proven, settings));
    }

    /** Verbs has no query for this limit: a NIC just refuses a queue pair that asks for more. */
    private static int inlineLimit(RdmaContext context, int wanted) {
        for (int bytes = wanted; ; bytes = Math.max(QueuePair.MESSAGE_LIMIT, bytes - INLINE_STEP)) {
            try {
                new QueueResources(context, 1, 1, bytes).close();
                return bytes;
            } catch (GdaException refused) {
                if (bytes == QueuePair.MESSAGE_LIMIT) {
                    throw new ProviderUnavailableException(
                            String.valueOf(refused.getMessage()),
                            "If the NIC has no such queue pairs, use the ucx provider.",
                            refused);
                }
            }
        }
    }

    @Override
    public @Nullable String pciAddress() {
        return context.nic().pciAddress();
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        return context.register(memory);
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        return RdmaContext.importMemory(in);
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        AbstractQueuePair direct = options.isForKernels() && !Barriers.areStrongEnough()
                ? KernelRings.create(this, context, options)
                : null;
        if (direct != null) {
            return direct;
        }
        QueueResources queues = new QueueResources(
                context,
                AbstractQueuePair.requestsInFlight(options),
                options.receiveDepth(),
                capabilities().inlineLimit());
        try {
            return new VerbsQueuePair(this, options, queues);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, queues::close);
        }
    }

    @Override
    protected void release() {
        context.close();
    }
}
