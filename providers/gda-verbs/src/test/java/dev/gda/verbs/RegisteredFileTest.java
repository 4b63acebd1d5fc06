package dev.gda.verbs;

import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.SharedMemory;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractDevice;
import dev.gda.testing.Eventually;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A NIC goes on serving the pages that it has pinned, or their copy, until they are deregistered. */
class RegisteredFileTest extends WithFakeNic {
    private static final int BYTES = 1000;

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({"0, true", "0, false", "1, true", "1, false"})
    void aFileThatIsShortenedOrRewrittenFailsAloneUntilItIsDescribedAgain(int copied, boolean shortens)
            throws IOException {
        connect();
        fake.set("refuse_read_only", copied);
        try (SharedMemory changing = SharedMemory.map(file("changing"));
                SharedMemory steady = SharedMemory.map(file("steady"))) {
            Region registered = register(changing);
            RemoteRegion changed = device.importRegion(registered.descriptor());
            RemoteRegion kept = device.importRegion(register(steady).descriptor());
            assertThat(read(changed, BYTES - 3)).isEqualTo("aaa");
            long regions = fake.get("live");

            if (shortens) {
                shorten("changing");
            } else {
                Files.writeString(folder.resolve("changing"), "b".repeat(BYTES));
            }

            Eventually.await("the deregistration", () -> fake.get("live") == regions - 1);
            assertThat(read(kept, BYTES - 3)).isEqualTo("aaa");
            assertRefused(changed);

            reconnect();
            RemoteRegion renewed = device.importRegion(registered.descriptor());
            assertThat(read(renewed, BYTES - 4)).isEqualTo(shortens ? "aaa" : "bbb");
            if (shortens) {
                assertRefused(renewed);
            }
        }
    }

    @Test
    void aGuardedKeyThatEndedWithAChangeNeverReachesTheNextRegion() throws IOException {
        connect();
        try (SharedMemory changing = SharedMemory.map(file("changing"))) {
            Region first = register(changing);
            AbstractDevice.guardKeys(first, () -> true);
            RemoteRegion stale = device.importRegion(first.descriptor());
            long regions = fake.get("live");
            Files.writeString(folder.resolve("changing"), "b".repeat(BYTES));
            Eventually.await("the deregistration", () -> fake.get("live") == regions - 1);
            first.close();

            assertThat(read(device.importRegion(register(changing).descriptor()), 0))
                    .isEqualTo("bbb");
            assertRefused(stale);
        }
    }

    private Path file(String name) throws IOException {
        return Files.setLastModifiedTime(
                Files.writeString(folder.resolve(name), "a".repeat(BYTES)), FileTime.fromMillis(0));
    }

    /** Within the last page, and with the time put back, so that only the size tells. */
    private void shorten(String name) throws IOException {
        try (FileChannel file = FileChannel.open(folder.resolve(name), WRITE)) {
            file.truncate(BYTES - 1);
        }
        Files.setLastModifiedTime(folder.resolve(name), FileTime.fromMillis(0));
    }

    private Region register(SharedMemory memory) {
        return device.register(memory, 0, BYTES, Set.of(Access.READ));
    }

    private void reconnect() {
        origin = device.createQueuePair();
        origin.connect(origin.endpoint());
    }

    private void assertRefused(RemoteRegion file) {
        assertThatThrownBy(() -> read(file, BYTES - 3))
                .isInstanceOfSatisfying(
                        PostFailedException.class, e -> assertThat(e.status()).isEqualTo(Status.REMOTE_ACCESS));
    }

    private String read(RemoteRegion file, long offset) {
        region.segment().fill((byte) 0);
        origin.get(region.address(), region.key(), file.address() + offset, file.key(), 3, Post.DEFAULT);
        origin.quiet();
        return region.segment().getString(0);
    }
}
