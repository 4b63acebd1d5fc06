package dev.gda.proxy;

import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.proxy.consumer.ProxySettings;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A device wrapped round another. Its queue pairs write commands into rings, and one thread posts them on the other's.
 * Keys and addresses are the wrapped device's own. It maps no peers, and talks only to devices wrapped the same way.
 * Thread-safe.
 */
public sealed interface ProxyDevice extends Device permits WrappingDevice {
    /** How long an idle proxy thread spins before it starts to yield its core. */
    Setting<Duration> SPIN = ProxySettings.SPIN;

    /** Returns {@code device} itself, unless {@link Settings#PROXY} is on or atomics are to be emulated. */
    static Device wrapIfNeeded(Device device, Settings settings, boolean emulateAtomics) {
        return emulateAtomics || settings.get(Settings.PROXY) ? wrap(device, settings, emulateAtomics) : device;
    }

    /**
     * Starts a proxy, which owns {@code device} from now on and closes it.
     *
     * @param emulateAtomics whether atomics travel as messages, for the target's proxy to apply with its CPU
     */
    static ProxyDevice wrap(Device device, Settings settings, boolean emulateAtomics) {
        return new WrappingDevice(device, settings, emulateAtomics, true);
    }

    /**
     * Starts a proxy for rings only, beside a device that stays the caller's. Its {@link #attach} takes over connected
     * queue pairs of {@code device} itself, whose peers need no proxy; they close with the ring.
     */
    static ProxyDevice borrow(Device device, Settings settings) {
        return new WrappingDevice(device, settings, false, false);
    }

    boolean emulatesAtomics();

    ProxyCounters counters();

    /**
     * Makes a ring for producers of the caller's own, such as GPU kernels. Its commands name a queue pair by its index
     * in {@code queuePairs}. Those stay usable directly and from other rings, but no order holds between two ways in.
     *
     * @param queuePairs connected queue pairs of this device; null leaves a number unused
     * @param slots how many commands the ring holds, a power of two
     * @param counters how many counters its commands can step
     */
    CommandRing attach(List<? extends @Nullable QueuePair> queuePairs, int slots, int counters);
}
