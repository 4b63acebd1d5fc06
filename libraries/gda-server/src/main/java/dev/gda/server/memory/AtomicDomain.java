package dev.gda.server.memory;

import dev.gda.api.Capabilities.Atomics;
import dev.gda.api.Device;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Which devices may carry atomics on one buffer. A NIC's atomics exclude neither a CPU's nor another NIC's. So the first
 * device settles whether it is CPUs or the NICs of one provider, and NICs take turns: the turn moves for a peer that cannot
 * reach the present one, once the others have given their keys back. Guarded by the buffer's monitor.
 */
final class AtomicDomain {
    private final Set<Device> members = new HashSet<>(2);

    /** The peers that use the present NIC, and the one that waits for them. */
    private final Set<LongConsumer> users = new HashSet<>(2);

    private @Nullable LongConsumer waiting;
    private @Nullable Device present;

    boolean admits(Device device) {
        Atomics kind = device.capabilities().atomics();
        if (kind == Atomics.NONE || present == null) {
            return kind != Atomics.NONE;
        }
        return kind == present.capabilities().atomics()
                && (kind == Atomics.CPU || device.provider().equals(present.provider()));
    }

    /** Takes a device that it {@link #admits}. */
    void add(Device device) {
        members.add(device);
        present = present == null ? device : present;
    }

    /**
     * Returns a bit for each of the devices through which a peer may post atomics from now on, until it gives its keys back;
     * or nothing if it must ask again in a moment.
     *
     * @param peer has none under way, and is asked for its keys with {@code id}
     * @param reached a bit for each device that it reaches
     */
    OptionalLong claim(LongConsumer peer, long id, List<Device> devices, long reached) {
        long usable = 0;
        for (int i = 0; i < devices.size(); i++) {
            usable |= members.contains(devices.get(i)) ? reached & 1L << i : 0;
        }
        users.remove(peer);
        if (present == null || usable == 0 || present.capabilities().atomics() == Atomics.CPU) {
            release(peer);
            return OptionalLong.of(usable);
        } else if (waiting != null && !waiting.equals(peer)) {
            return OptionalLong.empty();
        }
        int turn = devices.indexOf(present);
        if (turn < 0 || (usable & 1L << turn) == 0) {
            if (!users.isEmpty()) {
                if (waiting == null) {
                    users.forEach(user -> user.accept(id));
                }
                waiting = peer;
                return OptionalLong.empty();
            }
            turn = Long.numberOfTrailingZeros(usable);
            present = devices.get(turn);
        }
        waiting = null;
        users.add(peer);
        return OptionalLong.of(1L << turn);
    }

    void release(LongConsumer peer) {
        users.remove(peer);
        waiting = peer.equals(waiting) ? null : waiting;
    }
}
