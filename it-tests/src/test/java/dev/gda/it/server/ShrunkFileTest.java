package dev.gda.it.server;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.proxy.ProxyDevice;
import dev.gda.testing.Eventually;
import dev.gda.testing.Ucx;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** An operation past the end of a registered file fails its queue pair, and no other, whichever thread carries it out. */
class ShrunkFileTest {
    private static final long KEPT = 1 << 20;

    @ParameterizedTest
    @CsvSource({"shm, false", "shm, true", "ucx, false", "ucx, true", "sim-mlx5, false", "sim-mlx5, true"})
    void onEitherSide(String provider, boolean emulated, @TempDir Path folder) throws IOException {
        if (provider.equals("ucx")) {
            Ucx.require();
        }
        Settings settings = Nodes.on(provider).timeout(Eventually.PATIENCE).build();
        try (Arena arena = Arena.ofShared();
                FileChannel file = FileChannel.open(folder.resolve("file"), CREATE, READ, WRITE);
                Device origin = ProxyDevice.wrapIfNeeded(Providers.load().open(settings), settings, emulated);
                Device target = ProxyDevice.wrapIfNeeded(Providers.load().open(settings), settings, emulated)) {
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, 2 * KEPT, arena);
            Region localFile = origin.register(mapped, Access.NONE);
            RemoteRegion remoteFile =
                    origin.importRegion(target.register(mapped, Access.ALL).descriptor());
            Region local = origin.allocate(KEPT);
            RemoteRegion remote = origin.importRegion(target.allocate(KEPT).descriptor());
            QueuePair bystander = connect(origin, target);
            file.truncate(KEPT);

            List<Consumer<QueuePair>> posts = new ArrayList<>();
            posts.addAll(posts(localFile.address() + KEPT, localFile.key(), remote.address(), remote.key()));
            posts.addAll(posts(local.address(), local.key(), remoteFile.address() + KEPT, remoteFile.key()));
            long value = 0;
            for (Consumer<QueuePair> post : posts) {
                try (QueuePair queue = connect(origin, target)) {
                    assertThatThrownBy(
                                    () -> {
                                        post.accept(queue);
                                        queue.quiet();
                                    },
                                    "operation %d",
                                    value)
                            .isInstanceOf(PostFailedException.class);
                }
                bystander.putLong(++value, remoteFile.address(), remoteFile.key(), Post.DEFAULT);
                bystander.quiet();
                assertThat(mapped.get(JAVA_LONG, 0)).isEqualTo(value);
            }
        }
    }

    private static List<Consumer<QueuePair>> posts(long here, int localKey, long there, int key) {
        List<Consumer<QueuePair>> posts = new ArrayList<>();
        for (long bytes : new long[] {8, 100, 6000, KEPT}) {
            posts.add(queue -> queue.put(here, localKey, there, key, bytes, Post.DEFAULT));
            posts.add(queue -> queue.get(here, localKey, there, key, bytes, Post.DEFAULT));
        }
        posts.add(queue -> queue.tryAtomicFetchAdd(here, localKey, there, key, 1, Post.DEFAULT, 0));
        posts.add(queue -> queue.tryAtomicCompareSwap(here, localKey, there, key, 0, 1, Post.DEFAULT, 0));
        return posts;
    }

    private static QueuePair connect(Device origin, Device target) {
        QueuePair near = origin.createQueuePair();
        QueuePair far = target.createQueuePair();
        near.connect(far.endpoint());
        far.connect(near.endpoint());
        return near;
    }
}
