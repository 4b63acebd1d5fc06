package dev.gda.shmem.collective;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.check.Checker;
import dev.gda.job.fabric.DescriptorCheck;
import dev.gda.job.fabric.Fabric;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Makes one team, with all that its collectives will need, so that a host at its limit refuses the split and not a later
 * call. It uses the parent's collectives, and so needs no control link of its own.
 */
public final class TeamSetup {
    /** A larger team connects on first use, since most of its pairs may never talk. */
    private static final int MOST_CONNECTED_AT_ONCE = 64;

    private final CollectiveResources shared;
    private final int[] parentPes;
    private final int[] worldPes;
    private final int me;
    private final int[] unmapped;
    private final @Nullable Checker checker;
    private @Nullable TeamScratch scratch;

    /** {@code parentPes} are the members' numbers in the parent, and {@code worldPes} those in the world. */
    public TeamSetup(CollectiveResources shared, int[] parentPes, int[] worldPes) {
        Fabric fabric = shared.fabric();
        int own = fabric.group().rank();
        this.shared = shared;
        this.checker = Checker.of(fabric);
        this.parentPes = parentPes;
        this.worldPes = worldPes;
        this.me = IntStream.range(0, worldPes.length)
                .filter(pe -> worldPes[pe] == own)
                .findFirst()
                .orElse(-1);
        this.unmapped = Arrays.stream(worldPes)
                .filter(pe -> pe != own && !fabric.routes().to(pe).mapped())
                .toArray();
    }

    /**
     * Returns the new team's collectives, or null outside it. Collective over the parent.
     *
     * @param agree runs a step on all members of the parent and gathers the results, or throws on all
     * @param connect whether to connect to the members now
     */
    public @Nullable Collectives open(Function<Supplier<WireWriter>, List<WireReader>> agree, boolean connect) {
        try {
            List<WireReader> slots = agree.apply(() -> takeScratch(connect));
            List<WireReader> numbers = agree.apply(() -> reachMembers(slots, connect));
            if (scratch == null) {
                return null;
            }
            TeamCheck check = checker == null
                    ? null
                    : new TeamCheck(
                            checker,
                            shared.fabric(),
                            worldPes,
                            numbers.get(parentPes[0]).getInt());
            return new Collectives(shared, worldPes, me, scratch, check);
        } catch (RuntimeException e) {
            throw scratch == null ? e : Cleanup.after(e, scratch::release);
        }
    }

    private WireWriter takeScratch(boolean connect) {
        if (me < 0) {
            return new WireWriter();
        }
        if (connect && missing().length > 0) {
            // Before anyone connects, since a control link that cannot be accepted counts as a death.
            DescriptorCheck.requireToConnect(shared.fabric(), "make a team", missing());
        }
        scratch = new TeamScratch(
                shared.scratch(), worldPes.length, shared.fabric().group().size(), unmapped.length > 0);
        return scratch.describe();
    }

    private WireWriter reachMembers(List<WireReader> slots, boolean connect) {
        if (scratch != null) {
            for (int pe = 0; pe < worldPes.length; pe++) {
                if (pe != me) {
                    scratch.addPeer(worldPes[pe], slots.get(parentPes[pe]));
                }
            }
            if (connect && unmapped.length <= MOST_CONNECTED_AT_ONCE) {
                Arrays.stream(missing()).forEach(shared.remote()::connect);
            }
        }
        return checker == null ? new WireWriter() : new WireWriter().putInt(checker.newNumber());
    }

    private int[] missing() {
        return Arrays.stream(unmapped)
                .filter(pe -> !shared.remote().isConnected(pe))
                .toArray();
    }
}
