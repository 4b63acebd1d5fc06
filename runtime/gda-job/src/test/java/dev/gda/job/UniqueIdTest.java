package dev.gda.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Settings;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class UniqueIdTest {
    @AutoClose
    private final Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());

    private final UniqueId id = rendezvous.uniqueId();

    @Test
    void joinsRanksThatGotItAsTextOrSerializedWhateverLaunchedThem() throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(id);
        }
        UniqueId shipped = (UniqueId) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
        Settings launched = Settings.builder()
                .environment(Map.of("RANK", "5", "WORLD_SIZE", "8", "GDA_SECRET", "that of some other job"))
                .set("size", "1")
                .build();

        CompletableFuture<String> other = CompletableFuture.supplyAsync(
                () -> place(shipped.settings(1, launched)), task -> new Thread(task).start());
        assertThat(place(UniqueId.decode(id.encode() + "\n").settings(0))).isEqualTo("0 of 2");
        assertThat(other.join()).isEqualTo("1 of 2");
    }

    @Test
    void refusesEveryTruncationAndAWrongRankWithoutShowingTheSecret() {
        String text = id.encode();
        for (int length = 0; length < text.length(); length++) {
            String part = text.substring(0, length);
            assertThatThrownBy(() -> UniqueId.decode(part)).hasMessageStartingWith("This is not a unique id");
        }
        assertThatThrownBy(() -> id.settings(2)).isInstanceOf(IndexOutOfBoundsException.class);
        assertThat(id)
                .hasToString("a job of 2 at 127.0.0.1:" + rendezvous.address().getPort());
    }

    private static String place(Settings settings) {
        try (Job job = Job.join(settings)) {
            return job.rank() + " of " + job.world().allGather(new byte[0]).size();
        }
    }
}
