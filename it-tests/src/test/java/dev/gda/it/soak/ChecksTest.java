package dev.gda.it.soak;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.SharedMemory;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The soak notices the harm that it looks for. */
@FullMatrixOnly
class ChecksTest {
    private static final Plan SHM = new Plan(Topology.parse("shm"), 1, 1);

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void oneStrayByte(boolean inABlock) {
        assertThatThrownBy(() -> RankRunner.run(SHM, (shmem, gin) -> {
                    Traffic traffic = new Traffic(SHM, shmem, gin);
                    List<Actor> actors = traffic.actors();
                    MemorySegment slot = (inABlock ? actors.getFirst() : actors.getLast()).slotOf(1);
                    if (shmem.myPe() == 0) {
                        slot.set(JAVA_BYTE, slot.byteSize() - 1, (byte) 1);
                    }
                    traffic.run(1);
                }))
                .isInstanceOf(AssertionError.class)
                .hasMessageContainingAll("Wrong value", inABlock ? "ShmemActor" : "GinActor", "rank 1 wrote to rank 0");
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm+proxy", "ucx"})
    void trafficThatTookAnotherWay(String meant) {
        RankRunner.run(
                SHM,
                (shmem, _) -> assertThatThrownBy(() -> Topology.parse(meant)
                                .checkThatItCarried(shmem.job().counters()))
                        .hasMessageContaining("Nothing went through"));
    }

    @Test
    void aThread() {
        Resources before = Resources.settled();
        Semaphore end = new Semaphore(0);
        Workers workers = new Workers(_ -> {});
        workers.start("forgotten", end::acquireUninterruptibly);
        assertLeakedSince(before, "soak-forgotten");
        end.release();
        workers.finish();
    }

    @Test
    void aSocket() throws IOException {
        Resources before = Resources.settled();
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            assertLeakedSince(before, ":%04X ".formatted(socket.getLocalPort()));
        }
    }

    @Test
    void butNotTheSocketThatJcmdLeaves() {
        try (ChildJvm jvm = ChildJvm.start(List.of("-XX:+StartAttachListener"), Map.of(), Sockets.class.getName())) {
            assertThat(jvm.expect("listed")).isEqualTo("false");
            jvm.awaitSuccess();
        }
    }

    @Test
    void sharedMemory() {
        Resources before = Resources.settled();
        try (SharedMemory memory = SharedMemory.allocate(1)) {
            String mapping = Long.toHexString(memory.segment().address()) + "-";
            assertThat(Resources.now().mappings())
                    .hasSizeGreaterThan(before.mappings().size());
            assertLeakedSince(before, mapping);
            assertThat(Checks.heldByTheLibrary()).anyMatch(held -> held.startsWith(mapping));
        }
    }

    private static void assertLeakedSince(Resources before, String what) {
        assertThat(Resources.now().within(before)).isFalse();
        assertThat(before.describeAdded()).contains(what);
    }

    static final class Sockets {
        public static void main(String[] arguments) {
            Path attach = Path.of("/tmp/.java_pid" + ProcessHandle.current().pid());
            Eventually.await("the JVM to listen", () -> Files.exists(attach));
            Resources nothing = new Resources(List.of(), List.of(), List.of());
            System.out.println("listed " + nothing.describeAdded().contains(".java_pid"));
        }
    }
}
