package dev.gda.it.rdma;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.tck.ProviderContract;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** The contract suite on Soft-RoCE. */
class ContractInGuest extends ProviderContract {
    @Override
    protected Settings.Builder settings() {
        // The liveness limit sets how long a NIC retries, which several cases sit out.
        return Guest.settings().set("liveness", "5s");
    }

    /** Soft-RoCE calls only a page fault a protection error. */
    @Override
    protected Set<Status> wrongLocalKey() {
        return Set.of(Status.LOCAL_OPERATION);
    }

    /** The contract's own case is scaled away here. */
    @Test
    void aTransferOverThePortsLimitIsSplit() {
        try (Device device = open(settings().build())) {
            QueuePair queue = device.createQueuePair();
            queue.connect(queue.endpoint());
            long bytes = device.capabilities().largestMessage() + 4096;
            Region source = device.allocate(bytes);
            Region target = device.allocate(bytes);
            for (long at = 0; at < bytes; at += 4096) {
                source.segment().set(JAVA_LONG, at, ~at);
            }
            RemoteRegion remote = device.importRegion(target.descriptor());

            queue.put(source.address(), source.key(), remote.address(), remote.key(), bytes, Post.DEFAULT);
            queue.quiet();

            assertThat(target.segment().mismatch(source.segment())).isEqualTo(-1);
        }
    }
}
