package dev.gda.api.os;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class ArenaWatchTest {
    /** Pins the order of a shared arena's cleanups, which no specification promises. */
    @Test
    @SuppressWarnings("restricted")
    void actionsRunBeforeAnyOfTheirMemoryIsFreed() {
        List<String> events = new ArrayList<>();
        Arena arena = Arena.ofShared();
        MemorySegment all = Arena.ofAuto().allocate(16);
        MemorySegment first = all.asSlice(0, 8).reinterpret(arena, _ -> events.add("free first"));
        var _ = ArenaWatch.beforeFree(first, () -> events.add("first"));
        MemorySegment second = all.asSlice(8).reinterpret(arena, _ -> events.add("free second"));
        ArenaWatch.beforeFree(second, () -> events.add("cancelled")).run();
        var _ = ArenaWatch.beforeFree(second, () -> events.add("second"));
        arena.close();
        assertThat(events).containsExactly("second", "first", "free second", "free first");
        assertThatIllegalStateException().isThrownBy(() -> ArenaWatch.beforeFree(first, events::clear));
    }

    @Test
    void cleanupsDoNotPileUpOnAnArenaThatIsRegisteredForEver() {
        try (Arena arena = Arena.ofShared()) {
            MemorySegment memory = arena.allocate(1 << 20);
            Random random = new Random(1);
            for (int i = 0; i < 20_000; i++) {
                ArenaWatch.beforeFree(memory.asSlice(random.nextInt(15 << 16), 1 << 16), () -> {})
                        .run();
            }
            assertThat(ArenaWatch.of(arena.scope()).cleanups()).isBetween(1, 16);
        }
    }

    @Test
    void aCancelledWatchLetsTheCollectorFreeTheMemory() {
        MemorySegment memory = Arena.ofAuto().allocate(8);
        WeakReference<MemorySegment.Scope> scope = new WeakReference<>(memory.scope());
        ArenaWatch.beforeFree(memory, memory::address).run();
        memory = null;
        System.gc();
        assertThat(scope.refersTo(null)).isTrue();
    }
}
