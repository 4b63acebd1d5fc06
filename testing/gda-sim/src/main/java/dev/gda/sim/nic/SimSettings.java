package dev.gda.sim.nic;

import dev.gda.api.QueuePair;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.spi.SettingSource;
import dev.gda.sim.shape.HostShape;
import dev.gda.sim.shape.ShapeSettings;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** The {@code gda.sim.*} settings, which {@code Simulation} describes. */
public final class SimSettings implements SettingSource {
    /** See {@code Simulation.Atomics}. */
    public enum AtomicsMode {
        WORKING,
        ABSENT,
        FAILING,
        IGNORED,
        LOCAL,
        FAILING_ON_GPU,
        REFUSED_ON_GPU
    }

    private static final long MOST_MESSAGE_BYTES = 1L << 30;
    private static final Duration LONGEST_DELAY = Duration.ofHours(1);

    public static final Setting<Long> SEED = Setting.wholeNumber("sim.seed", 0, Long.MIN_VALUE, Long.MAX_VALUE);
    public static final Setting<Long> START = Setting.wholeNumber("sim.start", 0, 0, 1L << 62);
    public static final Setting<Duration> DELAY = Setting.duration("sim.delay", Duration.ZERO);
    public static final Setting<Boolean> REORDER = Setting.flag("sim.reorder", false);
    public static final Setting<Status> FAULT = Setting.choice("sim.fault", Status.RETRIES_EXCEEDED);
    public static final Setting<Long> FAULT_AFTER = Setting.wholeNumber("sim.fault.after", -1, 0, Long.MAX_VALUE);
    public static final Setting<Integer> FAULT_ONE_IN = Setting.integer("sim.fault.odds", 0, 1, Integer.MAX_VALUE);
    public static final Setting<AtomicsMode> ATOMICS = Setting.choice("sim.atomics", AtomicsMode.WORKING);
    public static final Setting<Boolean> BROKEN = Setting.flag("sim.broken", false);
    public static final Setting<Boolean> COLLAPSED = Setting.flag("sim.collapsed", false);
    public static final Setting<Long> MESSAGE = Setting.size("sim.message", MOST_MESSAGE_BYTES);
    public static final Setting<Integer> INLINE =
            Setting.integer("sim.inline", Integer.MAX_VALUE, QueuePair.MESSAGE_LIMIT, Integer.MAX_VALUE);
    public static final Setting<Integer> FIRMWARE = Setting.integer("sim.firmware", 2, 1, 2);
    public static final Setting<Duration> PATIENCE = Setting.duration("sim.patience", Duration.ofSeconds(5));
    public static final Setting<Integer> RATE = Setting.integer("sim.rate", 0, 0, 100_000);
    public static final Setting<Duration> LATENCY = Setting.duration("sim.latency", Duration.ZERO);
    public static final Setting<Boolean> GPU_HELD = Setting.flag("sim.gpu.held", false);
    public static final Setting<String> LABEL = Setting.text("sim.label", "");

    /** The job's own setting, by which ranks pretend to be on several hosts. */
    public static final Setting<String> HOST = Setting.text("host", "");

    private static final List<Setting<?>> OWN = List.of(
            SEED,
            START,
            DELAY,
            REORDER,
            FAULT,
            FAULT_AFTER,
            FAULT_ONE_IN,
            ATOMICS,
            BROKEN,
            COLLAPSED,
            MESSAGE,
            INLINE,
            FIRMWARE,
            PATIENCE,
            RATE,
            LATENCY,
            GPU_HELD,
            LABEL);

    @Override
    public List<Setting<?>> settings() {
        return Stream.concat(ShapeSettings.ALL.stream(), OWN.stream()).toList();
    }

    /** Throws {@link IllegalArgumentException} if one of these settings is not valid. */
    public static void check(Settings settings) {
        new SimSettings().settings().forEach(settings::get);
        var _ = new HostShape(settings);
        long message = settings.get(MESSAGE);
        if (message < QueuePair.MESSAGE_LIMIT || message > MOST_MESSAGE_BYTES) {
            throw new IllegalArgumentException(message + " is not valid for " + MESSAGE.name() + ": give a size from "
                    + QueuePair.MESSAGE_LIMIT + " to 1G");
        }
        for (Setting<Duration> wait : List.of(DELAY, LATENCY)) {
            if (settings.get(wait).compareTo(LONGEST_DELAY) > 0) {
                throw new IllegalArgumentException(
                        settings.get(wait) + " is not valid for " + wait.name() + ": give at most 1h");
            }
        }
    }

    static AtomicsMode atomicsOf(Settings settings, int nic) {
        List<Integer> named = settings.get(ShapeSettings.ATOMICS_ON);
        return named.isEmpty() || named.contains(nic) ? settings.get(ATOMICS) : AtomicsMode.WORKING;
    }

    /** Returns whether the NICs keep time. */
    static boolean areTimed(Settings settings) {
        return settings.get(RATE) > 0 || !settings.get(LATENCY).isZero();
    }
}
