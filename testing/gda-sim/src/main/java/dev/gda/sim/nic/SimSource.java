package dev.gda.sim.nic;

import java.nio.file.Path;
import dev.gda.api.spi.NicPort;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSource;
import dev.gda.sim.queue.BnxtQueues;
import dev.gda.sim.queue.IonicQueues;
import dev.gda.sim.queue.Mlx5Queues;
import dev.gda.sim.queue.QueueConfig;
import dev.gda.sim.queue.Queues;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/** The simulated NICs of one family. They claim to cross hosts, so as to join those that a test pretends. */
public abstract class SimSource implements RingSource {
    private final String family;
    private final int inlineLimit;
    private final BiFunction<Arena, QueueConfig, Queues> queues;

    private SimSource(String family, int inlineLimit, BiFunction<Arena, QueueConfig, Queues> queues) {
        this.family = family;
        this.inlineLimit = inlineLimit;
        this.queues = queues;
    }

    @Override
    public final String name() {
        return "sim-" + family;
    }

    @Override
    public final String family() {
        return family;
    }

    @Override
    public final List<String> devices(Settings settings) {
        Libc.requireAccess();
        SimSettings.check(settings);
        return IntStream.range(0, settings.get(SimSettings.NICS))
                .mapToObj(rail -> "sim" + rail)
                .toList();
    }

    @Override
    public final List<NicPort> ports(Settings settings) {
        return devices(settings).stream()
                .map(name -> new NicPort(name, family, true, 1, Path.of("/sys"), null, null))
                .toList();
    }

    @Override
    public final RingBackEnd open(String device, Settings settings) {
        List<String> devices = devices(settings);
        if (!devices.contains(device)) {
            throw new ProviderUnavailableException(
                    "There is no simulated NIC '" + device + "'.",
                    "Name one of " + devices + ", or raise GDA_SIM_NICS.");
        }
        if (this instanceof Mlx5 && settings.get(SimSettings.COLLAPSED)) {
            throw new ProviderUnavailableException(
                    "A collapsed completion queue on mlx5 needs DevX, which is not simulated.",
                    "Leave GDA_SIM_COLLAPSED off, or use sim-ionic or sim-bnxt.");
        }
        return new SimNic(name() + "-" + device, devices.indexOf(device), inlineLimit, queues, settings);
    }

    /** {@code sim-mlx5}. */
    public static final class Mlx5 extends SimSource {
        public Mlx5() {
            super("mlx5", Mlx5Queues.INLINE_LIMIT, Mlx5Queues::new);
        }
    }

    /** {@code sim-bnxt}. */
    public static final class Bnxt extends SimSource {
        public Bnxt() {
            super("bnxt", BnxtQueues.INLINE_LIMIT, BnxtQueues::new);
        }
    }

    /** {@code sim-ionic}. */
    public static final class Ionic extends SimSource {
        public Ionic() {
            super("ionic", IonicQueues.INLINE_LIMIT, IonicQueues::new);
        }
    }
}
