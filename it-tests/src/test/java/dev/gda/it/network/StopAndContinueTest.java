package dev.gda.it.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.Settings;
import dev.gda.job.Rendezvous;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Ucx;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Processes that are all stopped in mid-transfer, for longer than every limit, go on when they are continued. */
@FullMatrixOnly
class StopAndContinueTest {
    private static final Map<String, String> IMPATIENT =
            Map.of("GDA_PROVIDER", "ucx", "GDA_LIVENESS", "3s", "GDA_TIMEOUT", "4s");

    @Test
    void aJob() throws InterruptedException {
        try (Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());
                ChildJvm first = start(rendezvous.environment(0), "rank");
                ChildJvm second = start(rendezvous.environment(1), "rank")) {
            stopAndContinue(first, second);
        }
    }

    @Test
    void twoNodes() throws InterruptedException {
        Map<String, String> secret = Map.of("GDA_SECRET", "a secret for this test only");
        try (ChildJvm server = start(secret, "server");
                ChildJvm client = start(secret, server.expect("port"))) {
            stopAndContinue(client, server);
        }
    }

    private static ChildJvm start(Map<String, String> variables, String role) {
        Ucx.require();
        Map<String, String> all = new HashMap<>(variables);
        all.putAll(IMPATIENT);
        return ChildJvm.start(List.of(), all, Program.class.getName(), role);
    }

    /** The second is stopped first and continued last, so that the first is waiting for it throughout. */
    private static void stopAndContinue(ChildJvm first, ChildJvm second) throws InterruptedException {
        first.expect("busy");
        second.signal("STOP");
        first.signal("STOP");
        Thread.sleep(5000);
        first.signal("CONT");
        Thread.sleep(200);
        second.signal("CONT");
        first.send("finish");
        for (ChildJvm jvm : List.of(first, second)) {
            assertThat(jvm.awaitSuccess()).endsWith("finished\n");
        }
    }

    static final class Program {
        private static final int BYTES = 1 << 20;

        public static void main(String[] arguments) {
            CompletableFuture<String> told = CompletableFuture.supplyAsync(IO::readln);
            if (arguments[0].equals("rank")) {
                Shmem.run(shmem -> exchange(shmem, told));
            } else {
                try (Node node = Node.open()) {
                    transfer(node, arguments[0], told);
                }
            }
            System.out.println("finished");
        }

        private static void exchange(Shmem shmem, CompletableFuture<String> told) {
            MemorySegment block = shmem.malloc(BYTES);
            MemorySegment done = shmem.malloc(Long.BYTES);
            for (int round = 0; round == 0 || shmem.getLong(done, 0, 0) == 0; round++) {
                shmem.barrierAll();
                shmem.get(block, block, 1 - shmem.myPe());
                if (shmem.myPe() == 0 && told.isDone()) {
                    shmem.putLong(done, 0, 1, 0);
                }
                shmem.barrierAll();
                if (round == 0) {
                    System.out.println("busy");
                }
            }
        }

        private static void transfer(Node node, String port, CompletableFuture<String> told) {
            LocalBuffer block = node.allocate(BYTES, Access.ALL);
            if (port.equals("server")) {
                CompletableFuture<Connection> accepted = new CompletableFuture<>();
                System.out.println("port "
                        + node.listen(Node.address("127.0.0.1:0"), accepted::complete)
                                .getPort());
                accepted.join().send(accepted.join().describe(block));
                accepted.join().closed().join();
                return;
            }
            Connection server = node.connect(Node.address("127.0.0.1:" + port)).join();
            RemoteBuffer remote = server.importBuffer(server.receive().join());
            System.out.println("busy");
            while (!told.isDone()) {
                server.get(block, 0, remote, 0, BYTES).join();
            }
        }
    }
}
