package dev.gda.ep.round;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.PeerFailedException;
import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.gin.Gin;
import dev.gda.job.Group;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The ranks that serve a layer, which are the group that was opened less those masked, and what they have built
 * together. A Gin ends with the first failure, so masking builds everything again on a new one.
 */
public final class LiveRanks<T extends LiveRanks.Rounds> {
    /** What is built on a Gin. */
    public interface Rounds {
        /** Closes the Gin, and frees the rest. */
        void close();
    }

    /** Collective over {@code gin}, whose peers are the {@code alive} ranks of the group that was opened. */
    public interface Builder<T> {
        T build(int[] alive, Gin gin, HandleTable handles);
    }

    public final Group opened;
    public final EpConfig config;
    private final String settings;
    private final Builder<T> builder;
    private final HandleTable handles = new HandleTable();
    private int[] alive;
    private @Nullable T rounds;
    private boolean closed;

    /** Collective. {@code memory} says where the buffers are, which the ranks must agree on too. */
    public LiveRanks(Group opened, EpConfig config, String memory, Builder<T> builder) {
        this.opened = opened;
        this.config = config;
        this.settings = config + ", on " + memory + ", with GDA_EP_CHUNK="
                + opened.job().settings().get(EpSettings.CHUNK);
        this.builder = builder;
        this.alive = IntStream.range(0, opened.size()).toArray();
        connect(opened, alive);
    }

    /** Returns what a call throws after an earlier one was cut short by {@code cause}. */
    public static RuntimeException needsRecovery(RuntimeException cause) {
        String message =
                "An earlier call did not finish, so every surviving rank must call recover: " + cause.getMessage();
        return cause instanceof PeerFailedException failed
                ? new PeerFailedException(failed.rank(), message, cause)
                : new IllegalStateException(message, cause);
    }

    public T rounds() {
        if (rounds == null) {
            throw closedError();
        }
        return rounds;
    }

    /** Returns the survivors. */
    public Group recover() {
        if (closed) {
            throw closedError();
        }
        disconnect();
        while (true) {
            int[] survivors = survivors();
            try {
                Group group = opened.job()
                        .group(Arrays.stream(survivors).map(opened::jobRank).toArray());
                connect(group, survivors);
                alive = survivors;
                return group;
            } catch (PeerFailedException e) {
                // News of every failure reaches every survivor, so all end up trying the same set.
                if (survivors().length == survivors.length) {
                    throw e;
                }
            }
        }
    }

    public List<Integer> masked() {
        return IntStream.range(0, opened.size())
                .filter(rank -> Arrays.binarySearch(alive, rank) < 0)
                .boxed()
                .toList();
    }

    public void close() {
        closed = true;
        disconnect();
    }

    private int[] survivors() {
        int[] survivors = alive;
        for (PeerFailedException failure : opened.job().failures()) {
            if (failure.rank() == opened.job().rank()) {
                throw new PeerFailedException(
                        failure.rank(), "This rank counts as failed, so it cannot go on: " + failure.getMessage());
            }
            survivors = Arrays.stream(survivors)
                    .filter(rank -> opened.jobRank(rank) != failure.rank())
                    .toArray();
        }
        return survivors;
    }

    private void connect(Group group, int[] ranks) {
        List<byte[]> all = group.allGather(settings.getBytes(UTF_8));
        for (int peer = 0; peer < ranks.length; peer++) {
            String theirs = new String(all.get(peer), UTF_8);
            if (!theirs.equals(settings)) {
                throw new IllegalArgumentException("All ranks need the same EpConfig, but rank " + opened.rank()
                        + " has (" + settings + ") and rank " + ranks[peer] + " has (" + theirs + ")");
            }
        }
        WindowLayout.requireFits(config, opened.size());
        Gin gin = Gin.open(group);
        try {
            rounds = builder.build(ranks, gin, handles);
        } catch (RuntimeException e) {
            try (gin) {
                throw e;
            }
        }
    }

    private void disconnect() {
        T last = rounds;
        rounds = null;
        handles.reset();
        if (last != null) {
            last.close();
        }
    }

    private static IllegalStateException closedError() {
        return new IllegalStateException("This expert-parallel layer is closed, or its last recover failed");
    }
}
