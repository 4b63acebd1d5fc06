package dev.gda.verbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.base.AbstractDevice;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** The stand-in, like a ConnectX, gives a freed key to the next registration. */
class ReusedKeyTest extends WithFakeNic {
    @Test
    void aKeyThatEndedWithItsArenaNeverReachesLaterMemoryAtItsAddress() {
        connect();
        MemorySegment place = Arena.ofAuto().allocate(JAVA_LONG);
        List<RemoteRegion> stale = new ArrayList<>();
        long live = fake.get("live");
        for (int i = 0; i < 3; i++) {
            try (Arena arena = Arena.ofShared()) {
                stale.add(serve(place.reinterpret(arena, null)));
            }
        }
        RemoteRegion fresh = serve(place);
        assertThat(fake.get("live")).isEqualTo(live + 1);

        put(fresh, 7);
        for (RemoteRegion old : stale) {
            origin = device.createQueuePair(options);
            target = device.createQueuePair(options);
            origin.connect(target.endpoint());
            target.connect(origin.endpoint());
            assertThatThrownBy(() -> put(old, 8)).isInstanceOf(PostFailedException.class);
        }
        assertThat(place.get(JAVA_LONG, 0)).isEqualTo(7);
    }

    @Test
    void aGuardedKeyIsKeptFromLocalRegionsTooButOnlyWhileItIsInUse() {
        open();
        MemorySegment place = Arena.ofAuto().allocate(JAVA_LONG);
        AtomicBoolean inUse = new AtomicBoolean(true);
        Set<Integer> keys = new HashSet<>();
        for (int i = 0; i < 100; i++) {
            try (Region guarded = device.register(place, Access.NONE)) {
                AbstractDevice.guardKeys(guarded, inUse::get);
                assertThat(keys.add(guarded.key())).as("a new key").isTrue();
            }
        }
        inUse.set(false);
        assertThat(device.register(place, Access.NONE).key()).isIn(keys);
    }

    private RemoteRegion serve(MemorySegment memory) {
        return device.importRegion(device.register(memory, Access.ALL).descriptor());
    }

    private void put(RemoteRegion to, long value) {
        region.segment().set(JAVA_LONG, 0, value);
        origin.put(region.address(), region.key(), to.address(), to.key(), Long.BYTES, Post.DEFAULT);
        origin.quiet();
    }
}
