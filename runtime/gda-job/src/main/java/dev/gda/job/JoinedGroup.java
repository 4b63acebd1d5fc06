package dev.gda.job;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.MeshGroup;
import dev.gda.link.Link;
import java.util.List;

/** The user's view of a {@link MeshGroup}. */
record JoinedGroup(Job job, MeshGroup control) implements Group {
    @Override
    public int rank() {
        return control.rank();
    }

    @Override
    public int size() {
        return control.size();
    }

    @Override
    public int jobRank(int groupRank) {
        return control.jobRank(groupRank);
    }

    @Override
    public void barrier() {
        control.barrier("barrier");
    }

    @Override
    public List<byte[]> allGather(byte[] mine) {
        int share = Link.MAX_MESSAGE / size();
        List<WireReader> all = control.agree("allGather", () -> {
            if (mine.length > share) {
                throw new IllegalArgumentException("In a group of " + size() + ", allGather takes at most " + share
                        + " bytes from each, not " + mine.length + ". Move bulk data with puts and gets.");
            }
            return new WireWriter().putBytes(mine);
        });
        return all.stream().map(WireReader::getBytes).toList();
    }
}
