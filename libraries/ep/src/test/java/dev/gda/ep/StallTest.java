package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.job.Group;
import dev.gda.job.Job;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.BiFunction;
import jdk.jfr.consumer.RecordingStream;
import org.junit.jupiter.api.Test;

class StallTest {
    @Test
    void aStalledDispatchNamesTheLateRank() {
        lateUntilNamed(HostLayer::new, "rank 0 to begin dispatch or combine number 1 (the last seen from it is 0)");
    }

    /** The job's rank 0, which is the layer's rank 1, dispatches only once the other has reported this wait. */
    static void lateUntilNamed(BiFunction<Group, EpConfig, Layer> open, String wait) {
        EpConfig config = BadInputTest.small(EpMode.THROUGHPUT).build();
        Settings settings =
                Settings.builder().provider("shm").set("stall", "500ms").build();
        CountDownLatch named = new CountDownLatch(1);
        try (RecordingStream events = new RecordingStream()) {
            events.onEvent("dev.gda.Stall", stall -> {
                if (stall.getInt("rank") == 1 && stall.getString("waitingFor").equals(wait)) {
                    named.countDown();
                }
            });
            events.startAsync();
            Job.launch(2, settings, job -> {
                try (Layer layer = open.apply(job.group(1, 0), config)) {
                    if (job.rank() == 0) {
                        assertThat(named.await(1, TimeUnit.MINUTES)).as(wait).isTrue();
                    }
                    layer.received(layer.dispatch(Batch.of(config, 0, 4, (token, k) -> token + k), false, false));
                }
            });
        }
    }
}
