package dev.gda.it.observe;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@FullMatrixOnly
class FlightEventsTest {
    /** Stalls, times out, and so fails a rank and a queue pair. */
    static final class Failing {
        public static void main(String[] args) {
            Settings settings = Settings.builder()
                    .provider("shm")
                    .set("proxy", "on")
                    .set("stall", "100ms")
                    .set("timeout", "3s")
                    .build();
            try {
                Shmem.launch(2, settings, Failing::waitInVain);
            } catch (GdaTimeoutException e) {
                System.out.println("timed out; JFR is there: "
                        + ModuleLayer.boot().findModule("jdk.jfr").isPresent());
            }
        }

        private static void waitInVain(Shmem shmem) {
            MemorySegment word = shmem.malloc(Long.BYTES);
            shmem.putLong(word, 0, 1, 1 - shmem.myPe());
            shmem.barrierAll();
            if (shmem.myPe() == 0) {
                shmem.waitUntilLong(word, 0, Compare.EQ, 2);
            } else {
                shmem.waitUntilLong(word, 0, Compare.EQ, 3, Duration.ofMinutes(2));
            }
        }
    }

    @Test
    void stallsAndFailuresAreRecorded(@TempDir Path folder) throws IOException {
        Path file = folder.resolve("events.jfr");
        try (Recording recording = new Recording()) {
            recording.start();
            Failing.main(new String[0]);
            recording.dump(file);
        }
        List<RecordedEvent> events = RecordingFile.readAllEvents(file);
        assertThat(named(events, "dev.gda.Stall"))
                .filteredOn(stall -> stall.getString("waitingFor").endsWith("to be EQ 2; it is 1"))
                .allSatisfy(stall -> {
                    assertThat(stall.getInt("rank")).isZero();
                    assertThat(stall.getDuration("waited")).isGreaterThanOrEqualTo(Duration.ofMillis(100));
                    assertThat(stall.getStackTrace().getFrames())
                            .anyMatch(frame -> frame.getMethod().getName().equals("waitInVain"));
                })
                .map(stall -> stall.getBoolean("timedOut"))
                .containsExactlyInAnyOrder(false, true);
        assertThat(named(events, "dev.gda.Failure"))
                .filteredOn(failure -> failure.getString("message").contains("Timed out"))
                .map(failure -> failure.getString("subject"))
                .contains("rank 0", "the queue pair to rank 1");
    }

    @Test
    void aRuntimeWithoutJfrWillDo() {
        try (ChildJvm child = ChildJvm.start(List.of("--limit-modules=java.base"), Map.of(), Failing.class.getName())) {
            assertThat(child.awaitSuccess())
                    .contains("timed out; JFR is there: false")
                    .doesNotContain("NoClassDefFoundError");
        }
    }

    private static List<RecordedEvent> named(List<RecordedEvent> events, String name) {
        return events.stream()
                .filter(event -> event.getEventType().getName().equals(name))
                .toList();
    }
}
