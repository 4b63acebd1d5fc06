package dev.gda.job.control;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.concurrent.Deadline;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Job;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

class MessengerTest {
    @Test
    void aReplyThatComesAfterItsWaitIsNotKept() {
        Semaphore gaveUp = new Semaphore(0);
        Job.launch(2, job -> {
            Member member = job.world().control().member();
            member.messenger.serve("slow", (_, _) -> {
                gaveUp.acquireUninterruptibly();
                return new WireWriter();
            });
            job.world().barrier();
            if (job.rank() == 0) {
                Messenger.Reply reply = member.messenger.ask(1, "slow", new WireWriter());
                assertThat(reply.by(new Deadline(Duration.ofMillis(1)))).isNull();
                reply.close();
                gaveUp.release();
                member.waits.request(1, Member.PING_SERVICE, new WireWriter()); // answered after the other
                assertThat(member.messenger.mailbox.holds(reply.key)).isFalse();
            }
        });
    }
}
