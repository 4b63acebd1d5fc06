package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.SharedMemory;
import dev.gda.api.Status;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireWriter;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** A bad argument harms nothing; a wrong key, range or right fails the queue pair and writes nothing. */
public abstract class FaultCases extends Cases {
    private static final int SCRAMBLE = 0x00a5a5a5;

    protected FaultCases(Subject subject) {
        super(subject);
    }

    @Test
    void badArgumentsThrowAtOnceAndHarmNothing() {
        int limit = origin.capabilities().inlineLimit();
        MemorySegment source = local.segment().fill((byte) 1);
        long to = remote.address();
        int key = remote.key();
        assertThatIllegalArgumentException().isThrownBy(() -> put(0, 0, -1, Post.DEFAULT));
        assertThatIllegalArgumentException().isThrownBy(() -> get(0, 0, Long.MIN_VALUE, Post.DEFAULT));
        assertThatIllegalArgumentException().isThrownBy(() -> put(0, 0, 8, 1 << 20));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> queue.putInline(source, 0, to, key, limit + 1, Post.DEFAULT))
                .withMessageContaining(Integer.toString(limit));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> queue.put(copyOf(source), 0, local.key(), to, key, limit + 1, Post.DEFAULT));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> queue.send(0, source, 0, QueuePair.MESSAGE_LIMIT + 1, Post.DEFAULT));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> queue.putInline(source, SIZE - 4, to, key, 8, 0));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> queue.send(0, source, -1, 4, Post.DEFAULT));
        MemorySegment freed;
        try (Arena gone = Arena.ofConfined()) {
            freed = gone.allocate(8);
        }
        assertThatIllegalStateException().isThrownBy(() -> queue.putInline(freed, 0, to, key, 7, Post.THREAD_SAFE));
        assertThatIllegalStateException().isThrownBy(() -> queue.send(0, freed, 0, 8, Post.THREAD_SAFE));
        queue.quiet(Post.THREAD_SAFE);
        assertZero(exposed.segment());
        assertThat(targetQueue.receive(1, (_, _, _, _) -> {})).isZero();
        assertQueueWorks();
    }

    @Sample
    @Test
    void aWrongRemoteKeyFailsTheQueuePairForGoodAndNoOther() {
        PostFailedException failure = assertFailsWith(
                () -> queue.putLong(1, remote.address(), remote.key() ^ SCRAMBLE, Post.DEFAULT), Status.REMOTE_ACCESS);
        assertThat(failure.operation()).isEqualTo(Operation.PUT);
        assertThat(failure.peer()).isEqualTo(PEER);
        assertThat(queue.counters().failed()).isTrue();
        assertFailsWith(() -> {}, Status.REMOTE_ACCESS);
        assertThatThrownBy(() -> putLong(0, 1, Post.DEFAULT)).isInstanceOf(PostFailedException.class);
        assertThatThrownBy(() -> tryPut(0, Post.DEFAULT, 0)).isInstanceOf(PostFailedException.class);
        assertZero(exposed.segment());
        connect(NAMED);
        assertQueueWorks();
    }

    @Test
    void aFailedMarkThrows() {
        putLong(SIZE, 1, Post.DEFER_DOORBELL);
        long mark = queue.mark(Post.DEFAULT);
        assertThatThrownBy(() -> Eventually.await("the mark", () -> queue.hasCompleted(mark, Post.DEFAULT)))
                .isInstanceOf(PostFailedException.class);
    }

    @Test
    void aFetchWithAWrongKeyThrowsAndMakesNothingUp() {
        assumeAtomics();
        assertThatThrownBy(() -> queue.atomicFetchAdd(remote.address(), remote.key() ^ SCRAMBLE, 1, Post.DEFAULT))
                .isInstanceOf(PostFailedException.class);
        assertZero(exposed.segment());
    }

    @ParameterizedTest
    @CsvSource({"LIBRARY,-1", "LIBRARY,4097", "LIBRARY,8192", "CALLER,-1", "CALLER,4097", "CALLER,-9223372036854775807"
    })
    void aPutOverTheEdgeOfItsRegionWritesNothing(Owner owner, long offset) {
        try (SharedMemory memory = SharedMemory.allocate(SIZE)) {
            expose(
                    owner == Owner.LIBRARY
                            ? target.register(memory, 4096, 8192, Access.ALL)
                            : target.register(memory.segment().asSlice(4096, 8192), Access.ALL));
            local.segment().fill((byte) 1);
            assertFailsWith(() -> put(0, offset, 4096, Post.DEFAULT), Status.REMOTE_ACCESS);
            exposed.close();
            assertZero(memory.segment());
        }
    }

    @Test
    void aGetOverTheEdgeOfItsRegionReadsNothing() {
        exposed.segment().fill((byte) 1);
        assertThat(assertFailsWith(() -> get(0, SIZE - 8, 9, Post.DEFAULT), Status.REMOTE_ACCESS)
                        .operation())
                .isEqualTo(Operation.GET);
        assertZero(local.segment());
    }

    @Test
    void aWrongLocalKeyWritesNothing() {
        local.segment().fill((byte) 1);
        assertFailsWith(
                () -> queue.put(local.address(), local.key() ^ SCRAMBLE, remote.address(), remote.key(), 4096, 0),
                subject.wrongLocalKey().toArray(Status[]::new));
        assertZero(exposed.segment());
    }

    @Test
    void aGetOverTheEdgeOfLocalMemoryWritesNothingBeyond() {
        MemorySegment memory = arena.allocate(SIZE);
        local = origin.register(memory.asSlice(0, 4096), Access.NONE);
        exposed.segment().fill((byte) 1);
        assertFailsWith(() -> get(4090, 0, 512, Post.DEFAULT), Status.LOCAL_PROTECTION);
        assertZero(memory.asSlice(4096));
    }

    @Test
    void aGetCannotLandInReadOnlyMemory() {
        MemorySegment memory = arena.allocate(SIZE);
        local = origin.register(memory.asReadOnly(), Access.NONE);
        exposed.segment().fill((byte) 1);
        assertFailsWith(() -> get(0, 0, 512, Post.DEFAULT), Status.LOCAL_PROTECTION, Status.LOCAL_ACCESS);
        assertZero(memory);
    }

    @Sample
    @ParameterizedTest
    @EnumSource
    void aRightAllowsItsOperationAndNoOther(Access given) {
        exposeWith(Set.of(given));
        assertOnlyAllowed(given);
    }

    @ParameterizedTest
    @EnumSource
    void rightsHoldOnTheLibrarysMemoryToo(Access given) {
        try (SharedMemory memory = SharedMemory.allocate(SIZE)) {
            expose(target.register(memory, 0, SIZE, Set.of(given)));
            assertThat(remote.mapped()).isNull();
            assertOnlyAllowed(given);
            exposed.close();
        }
    }

    @Test
    void aRegionOfAnotherPeerIsOutOfReach() {
        expose(open().allocate(SIZE));
        assertFailsWith(() -> putLong(0, 1, Post.DEFAULT), Status.REMOTE_ACCESS);
        assertZero(exposed.segment());
    }

    @Test
    void damagedDescriptorsAreRefused() {
        QueuePair fresh = origin.createQueuePair(NAMED);
        QueuePair other = target.createQueuePair();
        byte[] region = exposed.descriptor();
        byte[] endpoint = other.endpoint();
        for (byte[] bad : damaged(region, endpoint)) {
            assertThatIllegalArgumentException().isThrownBy(() -> origin.importRegion(bad));
        }
        for (byte[] bad : damaged(endpoint, region)) {
            assertThatIllegalArgumentException().isThrownBy(() -> fresh.connect(bad));
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> fresh.connect(Descriptor.ENDPOINT.seal("other", new WireWriter())))
                .withMessageContaining("provider other");
        queue = fresh;
        join(fresh, other);
        assertQueueWorks();
    }

    private void assertOnlyAllowed(Access given) {
        for (Access tried : List.of(Access.READ, Access.WRITE, Access.ATOMIC)) {
            if (tried == Access.ATOMIC && !origin.capabilities().nativeAtomics()) {
                continue;
            }
            connect(NAMED);
            exposed.segment().set(JAVA_LONG, 0, 1);
            local.segment().set(JAVA_LONG, 0, 2);
            Runnable post = switch (tried) {
                case READ -> () -> get(0, 0, 8, Post.DEFAULT);
                case WRITE -> () -> put(0, 0, 8, Post.DEFAULT);
                default -> () -> queue.atomicAdd(remote.address(), remote.key(), 1, Post.DEFAULT);
            };
            if (tried == given) {
                post.run();
                queue.quiet();
            } else {
                assertFailsWith(post, Status.REMOTE_ACCESS, Status.REMOTE_INVALID_REQUEST);
            }
            assertThat(landed(0) == local.segment().get(JAVA_LONG, 0))
                    .as("%s took effect with the right %s", tried, given)
                    .isEqualTo(tried == given);
        }
    }

    private static List<byte[]> damaged(byte[] good, byte[] otherKind) {
        List<byte[]> all = new ArrayList<>(List.of(otherKind, Arrays.copyOf(good, good.length + 1)));
        for (int at = 0; at < good.length; at += 7) {
            byte[] flipped = good.clone();
            flipped[at] ^= 0x10;
            all.add(flipped);
            all.add(Arrays.copyOf(good, at));
        }
        return all;
    }
}
