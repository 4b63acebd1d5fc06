package dev.gda.job;

import dev.gda.job.control.MeshGroup;
import java.util.List;

/**
 * Some ranks of a {@link Job}, with collectives over the control connections: meant for set-up, not for speed. Every
 * member makes the same calls in the same order, from one thread at a time. They throw {@code PeerFailedException} once
 * a member has failed; failures outside the group do not matter.
 */
public sealed interface Group permits JoinedGroup {
    Job job();

    /** Returns the caller's rank in this group. */
    int rank();

    int size();

    /** Returns the job's number for a member. */
    int jobRank(int groupRank);

    /** Waits until all members have called it. */
    void barrier();

    /** Returns every member's bytes, by group rank. If one gives more than an equal share of 64 MiB, all throw. */
    List<byte[]> allGather(byte[] mine);

    /** For the library's own layers: returns the control plane behind this group, which is no part of the API. */
    @SuppressWarnings("exports")
    MeshGroup control();
}
