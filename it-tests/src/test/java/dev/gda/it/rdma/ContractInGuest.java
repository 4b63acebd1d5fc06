package dev.gda.it.rdma;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.api.Status;
import dev.gda.tck.ProviderContract;
import dev.gda.testing.Eventually;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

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

    @Test
    void aFileThatShrinksWithinItsLastPageIsNoLongerServed(@TempDir Path folder) throws IOException {
        Path path = Files.writeString(folder.resolve("block"), "a".repeat(1000));
        try (Device device = open(settings().build());
                SharedMemory file = SharedMemory.map(path);
                FileChannel channel = FileChannel.open(path, StandardOpenOption.WRITE)) {
            QueuePair queue = device.createQueuePair();
            queue.connect(queue.endpoint());
            Region local = device.allocate(Long.BYTES);
            RemoteRegion remote = device.importRegion(
                    device.register(file, 0, 1000, Set.of(Access.READ)).descriptor());
            BooleanSupplier readEnd = () -> {
                queue.get(local.address(), local.key(), remote.address() + 997, remote.key(), 3, Post.DEFAULT);
                queue.quiet();
                return false;
            };
            readEnd.getAsBoolean();
            assertThat(local.segment().getString(0)).isEqualTo("aaa");

            channel.truncate(999);

            assertThatThrownBy(() -> Eventually.await("a failed read", readEnd))
                    .isInstanceOfSatisfying(
                            PostFailedException.class,
                            e -> assertThat(e.status()).isEqualTo(Status.REMOTE_ACCESS));
        }
    }
}
