package dev.gda.sim.nic;

import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSource;
import dev.gda.sim.queue.BnxtQueues;
import dev.gda.sim.queue.IonicQueues;
import dev.gda.sim.queue.Mlx5Queues;
import dev.gda.sim.queue.QueueConfig;
import dev.gda.sim.queue.Queues;
import dev.gda.sim.shape.Card;
import dev.gda.sim.shape.HostShape;
import dev.gda.sim.shape.ShapeSettings;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/** The simulated NICs of one family. They claim to cross hosts, so as to join those that a test pretends. */
public class SimSource implements RingSource {
    static final String VERBS = "sim-verbs";

    private final String family;
    private final int inlineLimit;
    private final BiFunction<Arena, QueueConfig, Queues> queues;
    private final boolean verbs;

    private SimSource(String family, int inlineLimit, BiFunction<Arena, QueueConfig, Queues> queues, boolean verbs) {
        this.family = family;
        this.inlineLimit = inlineLimit;
        this.queues = queues;
        this.verbs = verbs;
    }

    static SimSource of(String family) {
        return Stream.of(new Mlx5(), new Bnxt(), new Ionic())
                .filter(source -> source.family().equals(family))
                .findFirst()
                .orElseThrow();
    }

    /** Returns this family's rings for {@code sim-verbs}, which lists all of a server's NICs. */
    final SimSource throughVerbs() {
        return new SimSource(family, inlineLimit, queues, true);
    }

    @Override
    public final String name() {
        return verbs ? VERBS : "sim-" + family;
    }

    @Override
    public final String family() {
        return family;
    }

    @Override
    public final boolean replacesNetwork(Settings settings) {
        return HostShape.isServer(settings);
    }

    @Override
    public final List<NicPort> ports(Settings settings) {
        try {
            return cards(settings).stream().map(new HostShape(settings)::portOf).toList();
        } catch (ProviderUnavailableException none) {
            return List.of();
        }
    }

    @Override
    public final List<String> devices(Settings settings) {
        Libc.requireAccess();
        List<NicPort> ports =
                cards(settings).stream().map(new HostShape(settings)::portOf).toList();
        List<NicPort> network = NicPort.widestNetwork(ports);
        if (network.isEmpty()) {
            throw new ProviderUnavailableException("Every simulated link is down.", "Take one out of GDA_SIM_DOWN.");
        }
        return network.stream().filter(NicPort::isUp).map(NicPort::name).toList();
    }

    @Override
    public final RingBackEnd open(String device, Settings settings) {
        Libc.requireAccess();
        Card card = find(device, settings);
        if (card.down()) {
            throw new ProviderUnavailableException(
                    "The link of " + device + " is down.", "Take it out of GDA_SIM_DOWN or GDA_DEVICES.");
        }
        if (family.equals("mlx5") && settings.get(SimSettings.COLLAPSED)) {
            throw new ProviderUnavailableException(
                    "A collapsed completion queue on mlx5 needs DevX, which is not simulated.",
                    "Leave GDA_SIM_COLLAPSED off, or use sim-ionic or sim-bnxt.");
        }
        return new SimNic(name() + "-" + device, card, !verbs, inlineLimit, queues, settings);
    }

    final Card find(String device, Settings settings) {
        List<Card> cards = cards(settings);
        return cards.stream()
                .filter(card -> card.name().equals(device))
                .findFirst()
                .orElseThrow(() -> new ProviderUnavailableException(
                        "There is no simulated NIC '" + device + "'.",
                        "Name one of " + cards.stream().map(Card::name).toList() + ", or raise GDA_SIM_NICS."));
    }

    /** Never empty. */
    private List<Card> cards(Settings settings) {
        SimSettings.check(settings);
        if (verbs && !HostShape.isServer(settings)) {
            throw new ProviderUnavailableException(
                    "It drives the NICs of a simulated server, and none is described.", "Set GDA_SIM_SERVER.");
        }
        List<Card> cards = new HostShape(settings)
                .cards(family).stream()
                        .filter(card -> verbs || card.family().equals(family))
                        .toList();
        if (cards.isEmpty()) {
            throw new ProviderUnavailableException(
                    "The simulated server has no NIC of this family.", "Use the family that GDA_SIM_SERVER names.");
        }
        // Stock rdma-core reveals the rings of ConnectX alone.
        if (!verbs && !family.equals("mlx5") && settings.get(ShapeSettings.STOCK)) {
            throw new ProviderUnavailableException(
                    "The simulated server's stock library does not reveal these rings.",
                    "Leave GDA_SIM_STOCK off. Until then auto uses " + VERBS + ".");
        }
        return cards;
    }

    /** {@code sim-mlx5}. */
    public static final class Mlx5 extends SimSource {
        public Mlx5() {
            super("mlx5", Mlx5Queues.INLINE_LIMIT, Mlx5Queues::new, false);
        }
    }

    /** {@code sim-bnxt}. */
    public static final class Bnxt extends SimSource {
        public Bnxt() {
            super("bnxt", BnxtQueues.INLINE_LIMIT, BnxtQueues::new, false);
        }
    }

    /** {@code sim-ionic}. */
    public static final class Ionic extends SimSource {
        public Ionic() {
            super("ionic", IonicQueues.INLINE_LIMIT, IonicQueues::new, false);
        }
    }
}
