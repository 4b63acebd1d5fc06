package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.os.DescriptorServer;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.shm.control.ControlArea;
import dev.gda.shm.control.Membarrier;
import dev.gda.shm.control.PeerSlot;
import dev.gda.shm.control.QueuePairLayout;
import dev.gda.shm.control.RemoteWriters;
import dev.gda.testing.Eventually;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class RemoteWritersTest {
    @Test
    void aPeerCaughtInAWriteIsUnmappedOnceItIsThrough() {
        long bytes = QueuePairLayout.bytes(1);
        try (DescriptorServer server = new DescriptorServer();
                ControlArea area = new ControlArea(server);
                Membarrier barrier = new Membarrier()) {
            ControlArea.Slot owned = area.allocate(bytes, QueuePairLayout.ALIGNMENT);
            WireWriter description = new WireWriter();
            owned.describe(description);
            PeerSlot seen = PeerSlot.open(new WireReader(description.toBytes(), "slot"), bytes, "slot", Duration.ZERO);
            RemoteWriters writers = new RemoteWriters(barrier, Duration.ZERO);
            writers.add(seen);

            owned.memory.set(JAVA_LONG, QueuePairLayout.WRITING, 7);
            writers.remove(seen);
            assertThat(seen.memory.scope().isAlive()).isTrue();
            owned.memory.set(JAVA_LONG, QueuePairLayout.WRITING, QueuePairLayout.NOTHING);

            Eventually.await(
                    "the peer's slot to be unmapped", () -> !seen.memory.scope().isAlive());
            assertThat(seen.memory.scope().isAlive()).isFalse();
            owned.free();
        }
    }
}
