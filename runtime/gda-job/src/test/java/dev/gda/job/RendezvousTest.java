package dev.gda.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaTimeoutException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.link.EventLoop;
import java.net.Socket;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RendezvousTest {
    private final Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());

    @AfterEach
    void close() {
        rendezvous.close();
    }

    @Test
    void listensOnLoopbackAndServesTheSameRanksAgain() {
        assertThat(rendezvous.address().getAddress().isLoopbackAddress()).isTrue();
        runJob();
        runJob();
    }

    @Test
    void silentAndJunkConnectionsDoNotDisturbIt() throws Exception {
        List<Socket> strangers = new ArrayList<>();
        Random random = new Random(1);
        try {
            for (int i = 0; i < EventLoop.MAX_STRANGERS + 100; i++) {
                Socket socket = new Socket(
                        rendezvous.address().getAddress(), rendezvous.address().getPort());
                strangers.add(socket);
                if (i % 10 == 9) {
                    byte[] junk = new byte[68];
                    random.nextBytes(junk);
                    if (i % 20 == 9) {
                        junk[0] = junk[1] = junk[2] = 0;
                        junk[3] = 64; // a well-framed message of junk
                    }
                    socket.getOutputStream().write(junk);
                }
            }
            runJob();
            strangers.getFirst().setSoTimeout(5000);
            assertThat(strangers.getFirst().getInputStream().readAllBytes())
                    .as("pushed out, so at its end")
                    .hasSizeLessThan(64);
        } finally {
            for (Socket socket : strangers) {
                socket.close();
            }
        }
    }

    @Test
    void aWrongSecretIsRefusedAndTakesNobodysPlace() {
        assertThatThrownBy(() -> Job.join(settings(0, "GDA_SECRET", "not the right secret at all")))
                .hasMessageContaining("holds another secret");
        runJob();
    }

    @Test
    void aWrongSizeIsRefused() {
        assertThatThrownBy(() -> Job.join(settings(0, "GDA_SIZE", "3"))).hasMessageContaining("job of 2 ranks, not 3");
    }

    @Test
    void theStartUpLimitNamesTheMissingRank() {
        assertThatThrownBy(() -> Job.join(settings(0, "GDA_STARTUP", "3s")))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContaining("for rank 1 at the rendezvous");
    }

    @Test
    void aRankThatEndedFailsThoseWhoWaitForIt() {
        rendezvous.rankEnded(1);
        assertThatThrownBy(() -> Job.join(settings(0, "GDA_STARTUP", "off")))
                .isInstanceOfSatisfying(
                        PeerFailedException.class, e -> assertThat(e.rank()).isOne());
    }

    private void runJob() {
        CompletableFuture<Integer> other =
                CompletableFuture.supplyAsync(() -> gather(1), task -> new Thread(task).start());
        assertThat(gather(0)).isEqualTo(2);
        assertThat(other.join()).isEqualTo(2);
    }

    private int gather(int rank) {
        try (Job job = Job.join(settings(rank, "GDA_STARTUP", "60s"))) {
            return job.world().allGather(new byte[0]).size();
        }
    }

    private Settings settings(int rank, String variable, String value) {
        Map<String, String> environment = new HashMap<>(rendezvous.environment(rank));
        environment.put(variable, value);
        return Settings.builder().environment(environment).build();
    }
}
