package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.SharedMemory;
import dev.gda.api.Status;
import dev.gda.testing.Eventually;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Kinds of memory, and what deregistration promises. */
public abstract class MemoryCases extends Cases {
    protected MemoryCases(Subject subject) {
        super(subject);
    }

    @Test
    void regionsDescribeTheirMemory() {
        assertZero(exposed.segment());
        assertThat(exposed.size()).isEqualTo(SIZE).isEqualTo(remote.size());
        assertThat(exposed.address()).isEqualTo(exposed.segment().address()).isEqualTo(remote.address());
        assertThat(exposed.rights()).isEqualTo(Access.ALL).isEqualTo(remote.rights());
        assertThat(queue.capabilities()).isEqualTo(origin.capabilities());
        assertThat(List.of(origin.provider(), origin.name())).doesNotContain("");
    }

    @Test
    void aPartOfSharedMemoryIsMappedIfTheDeviceMapsPeers() {
        try (SharedMemory memory = SharedMemory.allocate(SIZE)) {
            expose(target.register(memory, 5000, 1000, Access.ALL));
            putLong(8, 3, Post.DEFAULT);
            queue.quiet();
            assertThat(memory.segment().get(JAVA_LONG, 5008)).isEqualTo(3);
            MemorySegment mapped = remote.mapped();
            assertThat(mapped != null).isEqualTo(origin.capabilities().mapsPeers());
            if (mapped != null) {
                assertThat(mapped.byteSize()).isEqualTo(1000);
                mapped.set(JAVA_LONG, 0, 4);
                assertThat(memory.segment().get(JAVA_LONG, 5000)).isEqualTo(4);
                remote.close();
                assertThatIllegalStateException().isThrownBy(() -> mapped.get(JAVA_LONG, 0));
            }
        }
        assertThatIllegalStateException()
                .as("closing the memory closes its regions")
                .isThrownBy(exposed::key);
    }

    @Test
    void directBuffersAndUnalignedSlicesServeOnBothSides() {
        try (Region buffer = origin.register(MemorySegment.ofBuffer(ByteBuffer.allocateDirect(SIZE)), Access.NONE);
                Region own = target.register(arena.allocate(SIZE + 1).asSlice(1), Access.ALL)) {
            local = buffer;
            expose(own);
            assertRoundTrip(SIZE);
        }
    }

    @Sample
    @Test
    void aReadOnlyMappedFileCanBeRead(@TempDir Path folder) throws IOException {
        MemorySegment contents = randomize(MemorySegment.ofArray(new byte[SIZE - 100]), 8);
        try (FileChannel file = FileChannel.open(Files.write(folder.resolve("block"), contents.toArray(JAVA_BYTE)))) {
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size(), arena);
            assertThatIllegalArgumentException().isThrownBy(() -> target.register(mapped, Access.ALL));
            expose(target.register(mapped, Set.of(Access.READ)));
        }
        get(0, 0, contents.byteSize(), Post.DEFAULT);
        queue.quiet();
        assertSame(local.segment().asSlice(0, contents.byteSize()), contents);
        assertFailsWith(() -> putLong(0, 1, Post.DEFAULT), Status.REMOTE_ACCESS);
    }

    @Sample
    @Test
    void aPartOfAFileThatTheLibraryMapsIsReadUntilItCloses(@TempDir Path folder) throws IOException {
        MemorySegment contents = randomize(MemorySegment.ofArray(new byte[SIZE - 100]), 9);
        assertThatThrownBy(() -> SharedMemory.map(folder)).hasMessageContaining("regular file");
        try (SharedMemory file = SharedMemory.map(Files.write(folder.resolve("block"), contents.toArray(JAVA_BYTE)))) {
            long bytes = contents.byteSize() - 5000;
            assertThatIllegalArgumentException().isThrownBy(() -> target.register(file, 0, bytes, Access.ALL));
            expose(target.register(file, 5000, bytes, Set.of(Access.READ)));
            assertThat(remote.mapped()).isNull();
            get(0, 3, bytes - 3, Post.DEFAULT);
            queue.quiet();
            assertSame(local.segment().asSlice(0, bytes - 3), contents.asSlice(5003));
        }
        assertFailsWith(() -> get(0, 0, 8, Post.DEFAULT), Status.REMOTE_ACCESS);
    }

    @Test
    void anEmptyRegionRegistersAndHoldsNothing() {
        expose(target.allocate(0));
        assertThat(remote.size()).isZero();
        assertFailsWith(() -> putLong(0, 1, Post.DEFAULT), Status.REMOTE_ACCESS);
    }

    @Test
    void memoryThatCannotBeRegisteredIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> origin.register(MemorySegment.ofArray(new byte[8]), Access.ALL));
        try (Arena confined = Arena.ofConfined()) {
            assertThatIllegalArgumentException().isThrownBy(() -> origin.register(confined.allocate(8), Access.ALL));
        }
        assertThatIllegalArgumentException().isThrownBy(() -> origin.allocate(-1));
        assertThatThrownBy(() -> origin.allocate(1L << 50)).isInstanceOf(GdaException.class);
        SharedMemory memory = SharedMemory.allocate(SIZE);
        assertThatIndexOutOfBoundsException().isThrownBy(() -> origin.register(memory, 1, SIZE, Access.ALL));
        memory.close();
        assertThatIllegalStateException().isThrownBy(() -> origin.register(memory, 0, SIZE, Access.ALL));
        assertThatIllegalStateException().isThrownBy(() -> origin.register(memory.segment(), Access.ALL));
        if (!origin.capabilities().gpuMemory()) {
            assertThatThrownBy(() -> origin.register(new GpuMemory(GpuMemory.Kind.CUDA, 4096, 8), Access.ALL))
                    .isInstanceOf(GdaException.class);
        }
    }

    @Test
    void closedRegionsThrow() {
        MemorySegment memory = exposed.segment();
        remote.close();
        remote.close();
        assertThatIllegalStateException().isThrownBy(remote::key);
        remote = origin.importRegion(exposed.descriptor());
        assertQueueWorks();
        exposed.close();
        exposed.close();
        assertThatIllegalStateException().isThrownBy(exposed::descriptor);
        assertThatIllegalStateException().isThrownBy(exposed::segment);
        assertThatIllegalStateException().isThrownBy(() -> memory.get(JAVA_LONG, 0));
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void nothingLandsOnceDeregistrationHasReturned(Owner owner) {
        local.segment().fill((byte) 1);
        try (SharedMemory memory = SharedMemory.allocate(SIZE)) {
            for (int round = 0; round < scaled(20); round++) {
                connect(NAMED.withDepth(8));
                expose(
                        owner == Owner.LIBRARY
                                ? target.register(memory, 0, SIZE, Access.ALL)
                                : target.register(memory.segment(), Access.ALL));
                CompletableFuture<Void> writer = inThread(() -> {
                    while (true) {
                        put(0, 0, SIZE, Post.DEFAULT);
                    }
                });
                Eventually.await("the first put", () -> landed(0) != 0);
                exposed.close();
                memory.segment().fill((byte) 0);
                assertThat(outcome(writer)).isInstanceOf(PostFailedException.class);
                assertZero(memory.segment());
            }
        }
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void aDeregisteredRegionCannotBeRead(Owner owner) {
        expose(owner, SIZE);
        exposed.segment().fill((byte) 1);
        exposed.close();
        assertFailsWith(() -> get(0, 0, SIZE, Post.DEFAULT), Status.REMOTE_ACCESS);
        assertZero(local.segment());
    }

    @Sample
    @Test
    void closingAnArenaClosesItsRegions() {
        try (Arena brief = Arena.ofShared()) {
            expose(target.register(brief.allocate(SIZE, 8).fill((byte) 1), Access.ALL));
            assertQueueWorks();
        }
        assertThatIllegalStateException().isThrownBy(exposed::key);
        assertFailsWith(() -> get(0, 0, SIZE, Post.DEFAULT), Status.REMOTE_ACCESS);
        assertZero(local.segment());
        connect(NAMED);
        assertFailsWith(() -> putLong(0, 1, Post.DEFAULT), Status.REMOTE_ACCESS);
    }

    @Test
    void anOldDescriptorDoesNotReachMemoryThatIsRegisteredAgain() {
        MemorySegment memory = arena.allocate(SIZE, 8);
        Region first = target.register(memory, Access.ALL);
        byte[] old = first.descriptor();
        first.close();
        target.register(memory, Access.ALL).descriptor();
        assertThatThrownBy(() -> {
                    remote = origin.importRegion(old);
                    putLong(0, 1, Post.DEFAULT);
                    queue.quiet();
                })
                .isInstanceOf(GdaException.class);
        assertZero(memory);
    }

    @Test
    void threadsRegisterImportAndCloseAtOnce() {
        inParallel(4, thread -> {
            for (int i = 1; i <= scaled(25); i++) {
                try (Region region = target.allocate(4096);
                        RemoteRegion imported = origin.importRegion(region.descriptor())) {
                    queue.putLong(thread + i, imported.address(), imported.key(), Post.THREAD_SAFE);
                    queue.quiet(Post.THREAD_SAFE);
                    assertThat(region.segment().get(JAVA_LONG, 0)).isEqualTo(thread + i);
                }
            }
        });
    }
}
