package dev.gda.ucx;

import dev.gda.api.Capabilities;
import dev.gda.api.Progress;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ucx.progress.ProgressEngine;
import dev.gda.ucx.protocol.AmPacket;

/**
 * A UCX worker as a device. Memory is not registered with UCX: its one-sided operations over TCP trust whatever address
 * they are given, so operations travel as active messages, and the target checks each one.
 */
final class UcxDevice extends AbstractDevice {
    private static final Capabilities CAPABILITIES =
            Capabilities.of(AmPacket.INLINE_LIMIT, 1L << 30, Capabilities.Atomics.CPU);

    private final ProgressEngine engine;

    UcxDevice(String provider, String name, Settings settings, ProgressEngine engine) {
        super(provider, name, CAPABILITIES, settings, engine);
        this.engine = engine;
    }

    @Override
    public Progress progress() {
        return engine;
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        int key = engine.change(() -> engine.regions().add(memory));
        return new Registration() {
            @Override
            public int key() {
                return key;
            }

            @Override
            public void describe(WireWriter out) {
                out.putInt(key);
            }

            @Override
            public void release() {
                engine.change(() -> engine.regions().remove(key));
            }
        };
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        int key = in.getInt();
        in.end();
        return () -> key;
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        return new UcxQueuePair(this, engine, options);
    }

    @Override
    protected void release() {
        engine.close();
    }
}
