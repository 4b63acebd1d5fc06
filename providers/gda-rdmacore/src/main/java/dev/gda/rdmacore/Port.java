package dev.gda.rdmacore;

import dev.gda.api.Settings;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.rdmacore.Ibv.GidEntry;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A port of a NIC. Only one without a {@link #problem} can be used. */
final class Port {
    // A length of 2 GiB has a meaning of its own to some NICs.
    private static final long LARGEST_MESSAGE = 1 << 30;
    // The source GID's index is one byte in an address vector.
    private static final int MOST_GIDS = 256;
    private static final long ENTRIES_IN_ONE_QUERY = 1024;

    final Nic nic;
    final int number;
    final boolean ethernet;
    final boolean needsGlobalRoute;
    final int lid;
    final int mtu;
    final long largestMessage;
    final int gigabits;
    final List<Gid> gids;
    final @Nullable ProviderUnavailableException problem;

    Port(RdmaLibrary verbs, long context, Nic nic, int number, Settings settings) {
        this.nic = nic;
        this.number = number;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = arena.allocate(Ibv.PortAttr.ROOM, Long.BYTES);
            RdmaErrors.requireQuery(verbs.call("ibv_query_port", context, number, attributes.address()), toString());
            ethernet = Ibv.PortAttr.LINK_LAYER.get(attributes) == Ibv.LINK_LAYER_ETHERNET;
            lid = Ibv.PortAttr.LID.getInt(attributes);
            needsGlobalRoute = ethernet || lid == 0 || (Ibv.PortAttr.FLAGS.get(attributes) & Ibv.QPF_GRH_REQUIRED) != 0;
            mtu = Math.clamp(Ibv.PortAttr.ACTIVE_MTU.get(attributes), Ibv.MTU_256, Ibv.MTU_4096);
            long limit = Ibv.PortAttr.MAX_MSG_SZ.get(attributes);
            largestMessage = limit == 0 ? LARGEST_MESSAGE : Math.min(limit, LARGEST_MESSAGE);
            gigabits = lanes(Ibv.PortAttr.ACTIVE_WIDTH.getInt(attributes))
                    * gigabitsPerLane(Ibv.PortAttr.ACTIVE_SPEED.getInt(attributes));

            List<Gid> offered = List.of();
            ProviderUnavailableException found = null;
            try {
                requireActive(Ibv.PortAttr.STATE.getInt(attributes));
                List<Gid> table = queryGids(verbs, context, Ibv.PortAttr.GID_TBL_LEN.getInt(attributes), arena);
                table.removeIf(gid -> gid.isEmpty() || gid.index() >= MOST_GIDS);
                offered = offer(table, settings.get(RdmaSettings.GID_INDEX));
            } catch (ProviderUnavailableException e) {
                found = e;
            }
            gids = offered;
            problem = found;
        }
    }

    /** Returns the name that settings use. */
    String name() {
        return nic.ports() == 1 ? nic.name() : nic.name() + ":" + number;
    }

    NicPort describe() {
        return new NicPort(
                name(),
                "%04x:%04x".formatted(nic.vendorId(), nic.partId()),
                ethernet,
                problem == null ? gigabits : 0,
                nic.sysfs().resolve("../../..").normalize(), // from class/infiniband/NAME
                nic.pciAddress(),
                problem == null ? null : problem.getMessage());
    }

    @Override
    public String toString() {
        return "port " + number + " of " + nic.name();
    }

    private void requireActive(int state) {
        if (state == Ibv.PORT_ACTIVE) {
            return;
        }
        boolean unmanaged = !ethernet && (state == Ibv.PORT_INIT || state == Ibv.PORT_ARMED);
        throw new ProviderUnavailableException(
                "The link of " + this + (unmanaged ? " is up but not configured" : " is down") + " (state " + state
                        + ", where active is " + Ibv.PORT_ACTIVE + ").",
                unmanaged
                        ? "Start a subnet manager, such as opensm, on the fabric."
                        : "Check the cable and bring the interface up; 'rdma link' shows the state.");
    }

    private List<Gid> offer(List<Gid> table, int wanted) {
        if (table.isEmpty()) {
            throw new ProviderUnavailableException(
                    "The GID table of " + this + " is empty.",
                    "Give its network interface an IP address; in a container, move that interface in.");
        }
        if (wanted == RdmaSettings.AUTOMATIC) {
            return GidChoice.offer(table);
        }
        List<Gid> named = table.stream().filter(gid -> gid.index() == wanted).toList();
        if (named.isEmpty()) {
            throw new ProviderUnavailableException(
                    "There is no GID with index " + wanted + " on " + this + ", which has " + table + ".",
                    "Set " + RdmaSettings.GID_INDEX.variable() + " to one of these, or leave it out.");
        }
        return named;
    }

    private List<Gid> queryGids(RdmaLibrary verbs, long context, int length, Arena arena) {
        List<Gid> table = new ArrayList<>();
        MemorySegment entries = arena.allocate(ENTRIES_IN_ONE_QUERY * GidEntry.SIZE, Long.BYTES);
        long count = verbs.has("_ibv_query_gid_table")
                ? verbs.call("_ibv_query_gid_table", context, entries.address(), ENTRIES_IN_ONE_QUERY, 0, GidEntry.SIZE)
                        .value()
                : -1;
        for (long i = 0; i < count; i++) {
            MemorySegment entry = entries.asSlice(i * GidEntry.SIZE);
            if (GidEntry.PORT_NUM.get(entry) == number) {
                Gid.Type type = typeOf(GidEntry.GID_TYPE.get(entry) == Ibv.GID_TYPE_ROCE_V2);
                table.add(Gid.read(GidEntry.GID_INDEX.getInt(entry), type, entry, GidEntry.GID));
            }
        }
        // Before release 32, rdma-core gives one entry at a time, and without its type.
        for (int index = 0; count < 0 && index < Math.min(length, MOST_GIDS); index++) {
            if (verbs.call("ibv_query_gid", context, number, index, entries.address())
                            .status()
                    == 0) {
                table.add(Gid.read(index, typeOf(isRoceV2InSysfs(index)), entries, 0));
            }
        }
        return table;
    }

    private Gid.Type typeOf(boolean roceV2) {
        if (!ethernet) {
            return Gid.Type.INFINIBAND;
        }
        return roceV2 ? Gid.Type.ROCE_V2 : Gid.Type.ROCE_V1;
    }

    private boolean isRoceV2InSysfs(int index) {
        try {
            return Files.readString(nic.sysfs().resolve("ports/" + number + "/gid_attrs/types/" + index))
                    .contains("v2");
        } catch (IOException holeOrOldKernel) {
            return false;
        }
    }

    private static int lanes(int width) {
        return switch (width) {
            case 2 -> 4;
            case 4 -> 8;
            case 8 -> 12;
            case 16 -> 2;
            default -> 1;
        };
    }

    private static int gigabitsPerLane(int speed) {
        return switch (speed) {
            case 2 -> 5;
            case 4, 8 -> 10;
            case 16 -> 14;
            case 32 -> 25;
            case 64 -> 50;
            case 128 -> 100;
            default -> 2;
        };
    }
}
