package dev.gda.sim.shape;

import dev.gda.api.Setting;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The {@code gda.sim.*} settings that say what a host has, which {@code Simulation} describes. */
public final class ShapeSettings {
    static final int NOT_SET = -1;

    private static final int MOST = 64;
    private static final List<String> FAMILIES = List.of("mlx5", "bnxt", "ionic");
    private static final Setting<Integer> NUMBER = Setting.integer("sim.nics", 0, 0, MOST - 1);

    public static final Setting<String> SERVER = family("sim.server");
    public static final Setting<String> FRONT_END = family("sim.frontend");
    public static final Setting<Integer> NICS = Setting.integer("sim.nics", NOT_SET, 1, MOST);
    public static final Setting<Integer> GPUS = Setting.integer("sim.gpus", NOT_SET, 0, MOST);
    public static final Setting<Integer> SWITCHES = Setting.integer("sim.switches", NOT_SET, 1, MOST);
    public static final Setting<Integer> SOCKETS = Setting.integer("sim.sockets", NOT_SET, 1, 8);
    public static final Setting<Boolean> ISOLATED = Setting.flag("sim.isolated", false);
    public static final Setting<Boolean> STOCK = Setting.flag("sim.stock", false);
    public static final Setting<Boolean> GPU_DIRECT = Setting.flag("sim.gpudirect", true);
    public static final Setting<List<Integer>> GPU_BLOCKED = nics("sim.gpu.blocked");
    public static final Setting<List<Integer>> DOWN = nics("sim.down");
    public static final Setting<List<Integer>> CUT = nics("sim.cut");
    public static final Setting<List<Integer>> ATOMICS_ON = nics("sim.atomics.nics");

    public static final List<Setting<?>> ALL = List.of(
            SERVER,
            FRONT_END,
            NICS,
            GPUS,
            SWITCHES,
            SOCKETS,
            ISOLATED,
            STOCK,
            GPU_DIRECT,
            GPU_BLOCKED,
            DOWN,
            CUT,
            ATOMICS_ON);

    private ShapeSettings() {}

    private static Setting<String> family(String name) {
        return Setting.of(name, "", text -> {
            String family = text.toLowerCase(Locale.ROOT);
            if (!FAMILIES.contains(family)) {
                throw new IllegalArgumentException("give one of " + String.join(", ", FAMILIES));
            }
            return family;
        });
    }

    private static Setting<List<Integer>> nics(String name) {
        return Setting.of(
                name,
                List.of(),
                text -> Stream.of(text.split(",", -1))
                        .map(number -> NUMBER.parse(number, "a NIC's number in a list such as 0,3"))
                        .toList());
    }
}
