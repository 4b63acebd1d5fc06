package dev.gda.tck.cases;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Status;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import java.lang.management.ManagementFactory;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A peer in another process: see {@link PeerProcess}. */
public abstract class ProcessCases extends Cases {
    private static final HexFormat HEX = HexFormat.of();

    private RemoteRegion peersOwn;
    private byte[] peersDescriptor;

    protected ProcessCases(Subject subject) {
        super(subject);
    }

    @Sample
    @Test
    void everyOperationReachesAnotherProcessWhoseLogTracesIt() {
        try (ChildJvm peer = startPeer("-Dorg.slf4j.simpleLogger.log.dev.gda.api=trace")) {
            int half = SIZE / 2;
            randomize(local.segment().asSlice(8, half - 8), 9);
            for (RemoteRegion region : List.of(remote, peersOwn)) {
                remote = region;
                local.segment().asSlice(half).fill((byte) 0);
                put(0, 0, half, Post.DEFAULT);
                get(half, 0, half, Post.DEFAULT);
                queue.quiet();
                assertSame(local.segment().asSlice(half), local.segment().asSlice(0, half));
                putLong(0, 20, Post.DEFAULT);
                if (origin.capabilities().nativeAtomics()) {
                    assertThat(queue.atomicCompareSwap(remote.address(), remote.key(), 20, 20, Post.DEFAULT))
                            .isEqualTo(20);
                }
            }
            queue.send(2, Post.DEFAULT);
            Eventually.await(
                    "the sum of both words and the message",
                    () -> queue.receive(1, (sum, _, _, _) -> assertThat(sum).isEqualTo(42)) == 1);
            String log = peer.awaitSuccess();
            if (subject.tracesCalls().getAsBoolean()) {
                assertThat(log).contains("quiet", "deregister");
            }
        }
    }

    @Sample
    @Test
    void aKilledPeerEndsWaitsAndItsDescriptorsDoNotReachItsSuccessor() {
        try (ChildJvm peer = startPeer()) {
            QueuePair doomed = queue;
            CompletableFuture<Void> poster = inThread(() -> {
                while (true) {
                    putLong(0, 1, Post.DEFAULT);
                    doomed.get(local.address(), local.key(), peersOwn.address(), peersOwn.key(), SIZE, Post.DEFAULT);
                    doomed.quiet();
                }
            });
            Eventually.await("traffic", () -> doomed.counters().requests() > 4);
            peer.kill();
            assertPeerLost(outcome(poster));
        }
        queue.close();
        RemoteRegion stale = remote;
        byte[] staleDescriptor = peersDescriptor;
        peersOwn.close();
        try (ChildJvm _ = startPeer()) {
            putLong(0, 1, Post.DEFAULT);
            queue.quiet();
            assertThatThrownBy(() -> {
                        remote = origin.importRegion(staleDescriptor);
                        putLong(0, 1, Post.DEFAULT);
                        queue.quiet();
                    })
                    .isInstanceOf(GdaException.class);
            remote = stale;
            assertFailsWith(() -> putLong(0, 1, Post.DEFAULT), Status.REMOTE_ACCESS);
        }
    }

    private ChildJvm startPeer(String... flags) {
        queue = origin.createQueuePair(NAMED);
        ChildJvm peer = ChildJvm.start(
                Stream.concat(inheritedFlags(), Stream.of(flags)).toList(),
                Map.of(),
                subject.peerMain(),
                subject.testClass(),
                HEX.formatHex(queue.endpoint()));
        try {
            queue.connect(HEX.parseHex(peer.expect("endpoint")));
            peersDescriptor = HEX.parseHex(peer.expect("library"));
            remote = origin.importRegion(peersDescriptor);
            peersOwn = origin.importRegion(HEX.parseHex(peer.expect("caller")));
            peer.send("connected");
            return peer;
        } catch (RuntimeException | Error e) {
            peer.close();
            throw e;
        }
    }

    /** A peer needs this JVM's modules and properties to find and load the provider. */
    private static Stream<String> inheritedFlags() {
        return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
                .map(flag -> flag.replaceFirst("^-Djdk\\.module\\.main=", "--add-modules="))
                .filter(flag ->
                        flag.matches("(?s)-D.*|--(module-path|patch-module|add-[a-z]+|[a-z]+-native-access)=.*"));
    }
}
