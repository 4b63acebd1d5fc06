package dev.gda.it.contract;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Status;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.reflect.Constructor;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** A {@link Peer} in another process. */
abstract class ProcessCases extends Cases {
    private static final HexFormat HEX = HexFormat.of();

    private RemoteRegion peersOwn;
    private byte[] peersDescriptor;

    ProcessCases(ProviderContract contract) {
        super(contract);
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
            assertThat(peer.awaitSuccess()).contains("quiet", "deregister");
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
                List.of(flags),
                Map.of(),
                Peer.class.getName(),
                contract.getClass().getName(),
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

    /** Exposes both kinds of memory, and answers one message with its number plus the first word of each. */
    static final class Peer {
        public static void main(String[] arguments) throws Exception {
            Constructor<?> constructor = Class.forName(arguments[0]).getDeclaredConstructor();
            constructor.setAccessible(true);
            ProviderContract contract = (ProviderContract) constructor.newInstance();
            try (Device device = contract.open(contract.settings().build())) {
                QueuePair queue = device.createQueuePair();
                queue.connect(HEX.parseHex(arguments[1]));
                Region library = device.allocate(SIZE);
                Region own = device.register(Arena.global().allocate(SIZE, 8), Access.ALL);
                System.out.println("endpoint " + HEX.formatHex(queue.endpoint()));
                System.out.println("library " + HEX.formatHex(library.descriptor()));
                System.out.println("caller " + HEX.formatHex(own.descriptor()));
                IO.readln();
                int[] number = new int[1];
                Eventually.await(
                        "a message", () -> queue.receive(1, (immediate, _, _, _) -> number[0] = immediate) > 0);
                long words = library.segment().get(JAVA_LONG, 0) + own.segment().get(JAVA_LONG, 0);
                queue.send(number[0] + (int) words, Post.DEFAULT);
                queue.quiet();
            }
        }
    }
}
