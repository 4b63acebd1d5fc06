package blocks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.ChildJvm;
import dev.gda.testing.Ucx;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs the example's commands, with one server for clients on every provider. */
class BlockServerTest {
    private static final byte[] LARGE = new byte[9_000_001];

    @TempDir
    static Path served;

    private static ChildJvm server;
    private static String address;

    @TempDir
    Path fetched;

    @BeforeAll
    static void serve() throws IOException {
        new Random(1).nextBytes(LARGE);
        Files.write(served.resolve("large"), LARGE);
        Files.writeString(served.resolve("two words"), "hello");
        Files.createFile(served.resolve("empty"));
        Files.writeString(served.resolve("changing"), "before");
        server = run("shm,ucx,sim-mlx5", "serve", "127.0.0.1:0", served.toString());
        address = "127.0.0.1:" + server.expect("Serving on port");
    }

    @AfterAll
    static void stop() {
        server.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"shm", "ucx", "sim-mlx5"})
    void filesAndRangesArriveWhole(String provider) {
        if (provider.equals("ucx")) {
            Ucx.require();
        }
        try (ChildJvm client = fetch(provider, "large", "empty", "two words", "large:262000-800000")) {
            assertThat(client.awaitSuccess()).contains("large: 9000001 bytes, verified");
        }
        assertThat(fetched.resolve("large")).hasBinaryContent(LARGE);
        assertThat(fetched.resolve("empty")).isEmptyFile();
        assertThat(fetched.resolve("two words")).hasContent("hello");
        assertThat(fetched.resolve("large:262000-800000"))
                .hasBinaryContent(Arrays.copyOfRange(LARGE, 262_000, 800_000));
    }

    @Test
    void aChangedFileFailsItsChecksumAndIsNotSaved() throws IOException {
        try (RandomAccessFile file =
                new RandomAccessFile(served.resolve("changing").toFile(), "rw")) {
            file.write('B');
        }
        try (ChildJvm client = fetch("shm", "changing")) {
            assertThat(client.awaitExit()).isEqualTo(1);
            assertThat(client.output()).contains("Wrong checksum at byte 0 of 'changing'");
        }
        assertThat(fetched).isEmptyDirectory();
    }

    private ChildJvm fetch(String provider, String... requests) {
        return run(
                provider,
                Stream.concat(Stream.of("fetch", address, fetched.toString()), Stream.of(requests))
                        .toArray(String[]::new));
    }

    private static ChildJvm run(String providers, String... arguments) {
        Map<String, String> environment =
                Map.of("GDA_PROVIDER", providers, "GDA_SECRET", "a secret for this test only");
        return ChildJvm.start(List.of(), environment, "blocks.MainKt", arguments);
    }
}
