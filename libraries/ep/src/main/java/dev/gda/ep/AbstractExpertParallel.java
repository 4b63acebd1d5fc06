package dev.gda.ep;

import dev.gda.ep.layout.ExpertOwners;
import dev.gda.ep.round.LiveRanks;
import dev.gda.job.Group;
import java.util.List;
import java.util.Objects;

/**
 * What {@link ExpertParallel} and {@link GpuExpertParallel} share: the ranks of a layer, and its life cycle. One thread
 * at a time.
 */
public abstract sealed class AbstractExpertParallel implements AutoCloseable permits ExpertParallel, GpuExpertParallel {
    AbstractExpertParallel() {}

    public EpConfig config() {
        return members().config;
    }

    /** Returns this rank's number in the group that was opened. Masking does not change it. */
    public int rank() {
        return members().opened.rank();
    }

    /** Returns the number of ranks, masked ones included. */
    public int size() {
        return members().opened.size();
    }

    /** Returns how many experts this rank has. If they do not divide evenly, the first ranks have one more. */
    public int localExperts() {
        return firstExpert(rank() + 1) - firstExpert(rank());
    }

    /** Returns the first of a rank's experts, which end where the next rank's start. The rank may be {@link #size}. */
    public int firstExpert(int rank) {
        return new ExpertOwners(config().experts(), size()).first(Objects.checkIndex(rank, size() + 1));
    }

    /**
     * Masks every rank that has failed, and starts afresh: all handles are stale, and their segments closed. From now on
     * a choice of a masked rank's expert counts as -1, and {@link Received#lostChoices} reports it. Collective over the
     * survivors, who may have been stopped in different rounds.
     * On a GPU, graphs must be captured again.
     *
     * @return the survivors, with whom to agree on what to repeat
     */
    public Group recover() {
        return members().recover();
    }

    /** Returns the ranks that {@link #recover} has masked. */
    public List<Integer> maskedRanks() {
        return members().masked();
    }

    /**
     * Frees the buffers. Collective; a rank that still needs this one gets an error, not a deadlock. On a GPU, {@code
     * check} first, or rounds in progress may be cut short.
     */
    @Override
    public void close() {
        members().close();
    }

    abstract LiveRanks<?> members();
}
