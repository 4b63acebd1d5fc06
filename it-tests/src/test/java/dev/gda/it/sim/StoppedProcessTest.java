package dev.gda.it.sim;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.mux.Providers;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

@FullMatrixOnly
class StoppedProcessTest {
    private static final Duration LIMIT = Duration.ofMillis(2000);

    @Test
    void theTimeThatAProcessIsStoppedUsesUpNeitherANicsPatienceNorTheTimeout() throws InterruptedException {
        try (ChildJvm child = ChildJvm.start(Main.class)) {
            child.expect("waiting");
            child.signal("STOP");
            Thread.sleep(LIMIT.plusMillis(200));
            child.signal("CONT");
            child.send("connect");
            assertThat(child.awaitSuccess()).contains("completed");
        }
    }

    /** Waits for a message to complete at a queue pair that connects only when told to. */
    static final class Main {
        public static void main(String[] arguments) throws InterruptedException {
            var settings = Simulation.of(Family.MLX5).patience(LIMIT).settings().toBuilder()
                    .timeout(LIMIT);
            try (Device device = Providers.load().open(settings.build())) {
                QueuePair origin = device.createQueuePair();
                QueuePair target = device.createQueuePair();
                byte[] endpoint = origin.endpoint();
                origin.connect(target.endpoint());
                origin.send(1, Post.DEFAULT);
                var quiet = CompletableFuture.runAsync(origin::quiet);
                Thread.sleep(100);
                IO.readln("waiting\n");
                Thread.sleep(100); // for the NIC and the waiter to look at the clock
                target.connect(endpoint);
                quiet.join();
                IO.println("completed");
            }
        }
    }
}
