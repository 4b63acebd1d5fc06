package dev.gda.shmem.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** No memory is touched, so the addresses are made up. */
class GuardsTest {
    private static final long BASE = 1L << 40;

    private final MemorySegment none = Libc.memoryAt(0, Long.MAX_VALUE, Arena.ofAuto());
    private final Guards guards = new Guards(Libc.memoryAt(BASE, 1L << 36), none);

    @Test
    void everySliceFindsItsBlocksGuardWhileOthersComeAndGo() {
        Random random = new Random(1);
        Allocator allocator = new Allocator(1L << 36);
        List<MemorySegment> blocks = new ArrayList<>();
        for (int step = 0; step < 300; step++) {
            if (random.nextInt(3) == 0 && !blocks.isEmpty()) {
                MemorySegment freed = blocks.remove(random.nextInt(blocks.size()));
                allocator.release(freed.address() - BASE, freed.byteSize());
                guards.unset(freed.address() - BASE, freed.byteSize());
                assertThat(guards.of(freed, 0, 1)).isSameAs(none);
            } else {
                long bytes = 64 * (1 + random.nextLong(1L << random.nextInt(16)));
                long start = allocator.find(bytes, 64);
                allocator.take(start, bytes);
                blocks.add(add(start, bytes));
            }
            for (MemorySegment block : blocks) {
                for (long at : new long[] {0, random.nextLong(block.byteSize()), block.byteSize() - 1}) {
                    assertThat(guards.of(block.asSlice(at), 0, 1).scope()).isSameAs(block.scope());
                    assertThat(guards.ofWord(block.asSlice(at), 0, 1).scope()).isSameAs(block.scope());
                }
            }
        }
    }

    @Test
    void refusesWhatIsNotInTheHeapOrInItsSegment() {
        MemorySegment block = add(0, 64);
        for (MemorySegment other : List.of(
                Libc.memoryAt(BASE - 64, 64), Libc.memoryAt(2 * BASE, 64), MemorySegment.ofArray(new long[8]))) {
            assertThatThrownBy(() -> guards.forLoad(other, 0, 8)).hasMessageContaining("not symmetric");
            assertThatThrownBy(() -> guards.of(other, 0, 8)).hasMessageContaining("not symmetric");
        }
        MemorySegment guard = guards.of(block, 0, 8);
        for (long page = 1; page < 2000; page++) {
            MemorySegment peers = guard.asSlice(2 * BASE + 4096 * page, 64);
            assertThatThrownBy(() -> guards.ofWord(peers, 0, 8)).hasMessageContaining("not symmetric");
        }
        long most = Long.MAX_VALUE;
        for (long[] range : new long[][] {{-1, 1}, {0, -1}, {57, 8}, {65, 0}, {most, most}, {most, 1}, {1, most}}) {
            assertThatThrownBy(() -> guards.of(block, range[0], range[1]))
                    .isInstanceOf(IndexOutOfBoundsException.class);
        }
    }

    private MemorySegment add(long start, long bytes) {
        Arena arena = Arena.ofAuto();
        guards.set(start, bytes, Libc.memoryAt(0, Long.MAX_VALUE, arena));
        return Libc.memoryAt(BASE + start, bytes, arena);
    }
}
