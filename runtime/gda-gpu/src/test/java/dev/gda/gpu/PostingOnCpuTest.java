package dev.gda.gpu;

import static dev.gda.gpu.layout.Headers.TYPES;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.gpu.layout.CValue;
import dev.gda.gpu.layout.Headers;
import java.lang.foreign.Arena;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the headers, compiled for the CPU, leave in a ConnectX ring that no NIC reads. */
class PostingOnCpuTest {
    private static final int DEPTH = 4;
    private static final Map<Integer, String> OPCODES = Map.of(0x08, "write", 0x10, "read", 0x12, "add");

    @AutoClose
    private final Arena arena = Arena.ofShared();

    private final MemorySegment ring = arena.allocate(16 * 64, 64);
    private final MemorySegment doorbell = arena.allocate(JAVA_LONG);
    private final CValue register = struct("Register");
    private final CValue peer = struct("Peer");

    PostingOnCpuTest() {
        CValue nic = struct("Nic")
                .set("kind", Headers.QUEUE_KINDS.get("mlx5"))
                .set("largestMessage", 1 << 20)
                .set("counterOfRequest", OnCpu.struct(arena).address())
                .set("doorbellOfRequest", OnCpu.struct(arena).address());
        nic.field("send")
                .set("entries", ring.address())
                .set("depth", 16)
                .set("stride", 64)
                .set("doorbell", doorbell.address())
                .set("record", OnCpu.struct(arena).address())
                .set("shared", register.memory().address());
        nic.field("completions")
                .set("entries", OnCpu.struct(arena).fill((byte) -1).address())
                .set("depth", 16)
                .set("stride", 64);
        CValue state = struct("ContextState")
                .set("timeoutNanos", 1_000_000)
                .set("report", OnCpu.struct(arena).address());
        peer.field("data")
                .field("route")
                .set("kind", nic.field("kind"))
                .set("state", state.memory().address())
                .set("depth", DEPTH)
                .set("nic", nic.memory().address());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            1|             |write, add reported
            1|FENCES_SIGNALS|write, add fenced reported
            1|UNORDERED    |write reported, read, add fenced reported
            0|             |write reported, read, add fenced reported
            """)
    void aSignalHasAFenceAndAReadOnlyWhereTheyAreNeeded(int byNic, String flag, String requests) {
        peer.field("paths")
                .set("flags", flag == null ? 0 : TYPES.constant(flag))
                .field("flushWord")
                .set("address", 8);
        assertThat(call("putAndSignal", byNic)).isOne();
        assertThat(requests()).isEqualTo(requests);
    }

    @Test
    void aDeferredDoorbellIsRungOnceByWhoeverAsksOrWaits() {
        post("DEFER_DOORBELL");
        assertThat(doorbell.get(JAVA_LONG, 0)).isZero();
        call("ringDeferred", 0);
        assertRungFor(1);
        doorbell.fill((byte) 0);
        call("ringDeferred", 0);
        post("DEFER_DOORBELL");
        assertThat(doorbell.get(JAVA_LONG, 0)).isZero();
        assertThat(post("DEFER_DOORBELL")).as("a post that finds no room").isZero();
        assertRungFor(3);
    }

    @Test
    void theOtherOptionsDoWhatTheySay() {
        assertThat(call("slotsFree", 0)).isEqualTo(DEPTH);
        post("NOT_THREAD_SAFE");
        assertRungFor(1);
        assertThat(call("slotsFree", 0)).isEqualTo(DEPTH - 2);
        post("COMPLETION_FOR_EACH");
        assertThat(post("SKIP_SLOT_CHECK")).as("in a full queue").isOne();
        assertThat(requests())
                .isEqualTo("write, write reported, write reported, write reported, write, write reported");
    }

    @Test
    void aSharedRegisterIsStoredToOnlyUnderItsLock() throws Exception {
        register.set("isShared", true).set("taken", true);
        OnCpu.library();
        Thread poster = Thread.ofPlatform().start(() -> call("postWith", 0));
        while (ring.get(JAVA_LONG, 64) == 0) {
            Thread.sleep(1);
        }
        assertThat(poster.join(Duration.ofMillis(50))).isFalse();
        assertThat(doorbell.get(JAVA_LONG, 0)).isZero();
        register.field("taken").swap(0);
        poster.join();
        assertRungFor(1);
        assertThat(register.field("taken").get()).isZero();
    }

    private void assertRungFor(int request) {
        assertThat(doorbell.get(JAVA_LONG, 0)).isNotZero().isEqualTo(ring.get(JAVA_LONG, 64L * request));
    }

    private String requests() {
        return ring.elements(MemoryLayout.sequenceLayout(64, JAVA_BYTE))
                .filter(entry -> entry.get(JAVA_LONG, 0) != 0)
                .map(entry -> OPCODES.get((int) entry.get(JAVA_BYTE, 3))
                        + ((entry.get(JAVA_BYTE, 11) & 0x80) != 0 ? " fenced" : "")
                        + ((entry.get(JAVA_BYTE, 11) & 0x08) != 0 ? " reported" : ""))
                .collect(Collectors.joining(", "));
    }

    private long post(String option) {
        return call("postWith", TYPES.constant(option));
    }

    private long call(String function, long argument) {
        return OnCpu.call(function, peer.memory().address(), argument);
    }

    private CValue struct(String name) {
        return TYPES.view(name, OnCpu.struct(arena));
    }
}
