package dev.gda.job.control;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Job;
import dev.gda.testing.Eventually;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class MemberTest {
    @Test
    void closeEndsWhenTheLastRankClosesInsteadOfAnswering() {
        AtomicBoolean asked = new AtomicBoolean();
        AtomicBoolean closed = new AtomicBoolean();
        AtomicBoolean closedUnanswered = new AtomicBoolean();
        Job.launch(2, Settings.builder().set("startup", "off").build(), job -> {
            if (job.rank() == 1) {
                job.world().control().member().messenger.serve(DeadlockCheck.SERVICE, (_, _) -> {
                    asked.set(true);
                    Eventually.await("rank 0 to close", closed::get);
                    closedUnanswered.set(true);
                    return new WireWriter().putBoolean(false).putLong(0);
                });
            }
            job.world().barrier();
            if (job.rank() == 0) {
                job.close();
                closed.set(true);
            } else {
                Eventually.await("rank 0 to look for a deadlock", asked::get);
            }
        });
        assertThat(closedUnanswered).isTrue();
    }
}
