package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Settings;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Rendezvous;
import dev.gda.testing.ChildJvm;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A peer that is slow to connect, or is stopped together with its job, holds no post up and is not taken for dead. */
class StoppedJobTest {
    private static final int BYTES = 1 << 20;

    @Test
    void aPostDoesNotWaitForThePeerToConnect() {
        try (DevicePair pair = new DevicePair(Transport.SHM)) {
            QueuePair near = pair.origin.createQueuePair();
            QueuePair far = pair.target.createQueuePair();
            near.connect(far.endpoint());
            pair.local.segment().set(JAVA_LONG, 0, 7);
            DevicePair.Ends ends = pair.from(pair.local);
            assertThat(near.tryPut(ends.here(), ends.localKey(), ends.there(), ends.remoteKey(), 8, Post.DEFAULT, 0))
                    .isTrue();
            near.send(3, MemorySegment.NULL, 0, 0, Post.DEFAULT);
            assertThat(near.hasCompleted(near.mark(Post.DEFAULT), Post.DEFAULT)).isFalse();
            assertThat(pair.exposed.segment().get(JAVA_LONG, 0)).isZero();
            far.connect(near.endpoint());
            near.quiet();
            assertThat(pair.exposed.segment().get(JAVA_LONG, 0)).isEqualTo(7);
            assertThat(far.receive(
                            2, (immediate, _, _, _) -> assertThat(immediate).isEqualTo(3)))
                    .isOne();
        }
    }

    /** The target stops first and goes on last, so the writer is waiting for it throughout. */
    @Test
    void registeredWindowsOutliveAStop() throws InterruptedException {
        try (Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());
                ChildJvm writer = ChildJvm.start(
                        List.of(), rendezvous.environment(0), getClass().getName());
                ChildJvm target = ChildJvm.start(
                        List.of(), rendezvous.environment(1), getClass().getName())) {
            writer.expect("writing");
            target.signal("STOP");
            writer.signal("STOP");
            Thread.sleep(2500);
            writer.signal("CONT");
            target.signal("CONT");
            writer.send("enough");
            writer.awaitSuccess();
            target.awaitSuccess();
        }
    }

    public static void main(String[] arguments) {
        Settings settings =
                Settings.builder().provider("shm").set("liveness", "2s").build();
        Gin.run(settings, gin -> {
            GinContext context = gin.createContext();
            Window window = gin.register(Arena.ofAuto().allocate(BYTES));
            for (int put = 0; gin.rank() == 0 && System.in.available() == 0; put++) {
                context.put(1, window, 0, window, 0, BYTES);
                context.quiet();
                if (put == 0) {
                    System.out.println("writing");
                }
            }
            context.barrier();
        });
    }
}
