package dev.gda.sim.shape;

import static dev.gda.sim.shape.ShapeSettings.NOT_SET;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.spi.NicPort;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * What the settings give a pretended host. A server has GPUs and NICs on PCIe switches and sockets; any other host has just
 * NICs, of the family that asks. Immutable.
 */
public final class HostShape {
    private static final int GIGABITS = 400;

    private final Settings settings;
    private final int nics;
    private final ServerBoard board;

    /** Throws {@link IllegalArgumentException} if the settings contradict each other. */
    public HostShape(Settings settings) {
        this.settings = settings;
        this.nics = get(ShapeSettings.NICS, isServer(settings) ? 8 : 1);
        int gpus = get(ShapeSettings.GPUS, 8);
        int switches = get(ShapeSettings.SWITCHES, gpus == 0 ? nics : Math.min(gpus, nics));
        this.board = new ServerBoard(gpus, nics, switches, get(ShapeSettings.SOCKETS, 2));
        for (Setting<?> setting : List.of(
                ShapeSettings.GPUS,
                ShapeSettings.SWITCHES,
                ShapeSettings.SOCKETS,
                ShapeSettings.FRONT_END,
                ShapeSettings.STOCK)) {
            if (!isServer(settings) && !settings.get(setting).equals(setting.defaultValue())) {
                throw new IllegalArgumentException(setting.name()
                        + " is for a simulated server: start from Simulation.server, or set GDA_SIM_SERVER");
            }
        }
        for (Setting<List<Integer>> list : List.of(ShapeSettings.DOWN, ShapeSettings.CUT, ShapeSettings.ATOMICS_ON)) {
            if (settings.get(list).stream().anyMatch(nic -> nic >= nics)) {
                throw new IllegalArgumentException(settings.get(list) + " is not valid for " + list.name()
                        + ": the NICs go from 0 to " + (nics - 1));
            }
        }
    }

    public static boolean isServer(Settings settings) {
        return !settings.get(ShapeSettings.SERVER).isEmpty();
    }

    /** Returns all NICs. Unless this is a server, they are of {@code family}. */
    public List<Card> cards(String family) {
        boolean server = isServer(settings);
        List<Card> cards = new ArrayList<>();
        for (int nic = 0; nic < nics; nic++) {
            int network = settings.get(ShapeSettings.ISOLATED) ? nic : 0;
            cards.add(new Card(
                    "sim" + nic,
                    nic,
                    server ? settings.get(ShapeSettings.SERVER) : family,
                    server ? board.nicAddress(nic) : null,
                    settings.get(ShapeSettings.CUT).contains(nic) ? Card.NO_NETWORK : network,
                    settings.get(ShapeSettings.DOWN).contains(nic)));
        }
        String frontEnd = settings.get(ShapeSettings.FRONT_END);
        if (!frontEnd.isEmpty()) {
            cards.add(new Card("front", nics, frontEnd, ServerBoard.FRONT_END, Card.FRONT_END_NETWORK, false));
        }
        return cards;
    }

    /** Returns a NIC as discovery finds it. */
    public NicPort portOf(Card card) {
        return new NicPort(
                card.name(),
                card.family(),
                true,
                card.down() ? 0 : GIGABITS,
                isServer(settings) ? board.sysfs() : Path.of("/sys"),
                card.pciAddress(),
                card.down() ? "The link of " + card.name() + " is down. Take it out of GDA_SIM_DOWN." : null);
    }

    public List<String> gpuAddresses() {
        return IntStream.range(0, isServer(settings) ? board.gpus() : 0)
                .mapToObj(board::gpuAddress)
                .toList();
    }

    private int get(Setting<Integer> setting, int otherwise) {
        return settings.get(setting) == NOT_SET ? otherwise : settings.get(setting);
    }
}
