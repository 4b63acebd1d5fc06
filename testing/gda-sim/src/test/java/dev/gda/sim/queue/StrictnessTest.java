package dev.gda.sim.queue;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Status;
import dev.gda.testing.ring.Vector;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each mistake that a driver can make in a ring is found and named. The tests spoil a golden vector. */
class StrictnessTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            mlx5  | write_plain    | both     | 3  | 0x40 | opcode 0x48
            mlx5  | write_plain    | entry    | 2  | 0x01 | must copy the last request
            mlx5  | write_plain    | both     | 0  | 0x01 | opcode modifier and index
            mlx5  | write_plain    | both     | 6  | 0x01 | queue pair number
            mlx5  | write_plain    | both     | 7  | 0x07 | segment count is 0x4 where 0x3
            mlx5  | write_plain    | both     | 7  | 0x03 | segment count is 0, not 1 to 63
            mlx5  | fetch_add_one  | both     | 7  | 0x07 | leaves out its result
            mlx5  | fetch_add_one  | entry    | 51 | 0x0c | length of an atomic's result
            mlx5  | write_plain    | entry    | 9  | 0x01 | signature and flags
            mlx5  | write_plain    | entry    | 30 | 0x01 | end of the remote address segment
            mlx5  | write_plain    | record   | 3  | 0x01 | doorbell record is 0x0
            mlx5  | write_plain    | record   | 1  | 0x01 | a doorbell record is 0x10001
            mlx5  | write_plain    | doorbell | 2  | 0x40 | send ring has overrun
            mlx5  | inline_8       | entry    | 35 | 0x10 | 24 inline bytes do not fit
            mlx5  | inline_8       | both     | 3  | 0x18 | cannot be inline
            bnxt  | write_first    | entry    | 0  | 0x40 | opcode 0x44
            bnxt  | write_first    | entry    | 1  | 0x80 | flags
            bnxt  | write_first    | entry    | 2  | 0x07 | announces 3 of its 4 entries
            bnxt  | write_first    | entry    | 2  | 0x02 | less than its header
            bnxt  | write_first    | entry    | 44 | 0x01 | scatter entry's length
            bnxt  | write_first    | doorbell | 3  | 0x01 | epoch is wrong
            bnxt  | write_first    | doorbell | 1  | 0x03 | not wrapped
            bnxt  | write_first    | doorbell | 1  | 0x02 | send ring has overrun
            bnxt  | write_first    | doorbell | 4  | 0x01 | type and queue number
            bnxt  | write_first    | doorbell | 7  | 0x10 | type and queue number
            bnxt  | write_first    | msn      | 0  | 0x01 | first PSN
            bnxt  | write_first    | msn      | 3  | 0x02 | next PSN
            bnxt  | write_first    | msn      | 6  | 0x01 | start slot
            bnxt  | inline_17      | entry    | 8  | 0x01 | inline request's size
            ionic | write_first    | entry    | 11 | 0x10 | colour
            ionic | write_second_lap | entry  | 11 | 0x10 | colour
            ionic | write_first    | entry    | 0  | 0x01 | slot index
            ionic | write_first    | entry    | 8  | 0x10 | opcode 0x31
            ionic | write_first    | entry    | 9  | 0x01 | scatter count
            ionic | write_first    | entry    | 43 | 0x01 | scatter entry's length
            ionic | write_first    | doorbell | 1  | 0x01 | must be wrapped
            ionic | write_first    | doorbell | 3  | 0x01 | queue number
            ionic | inline_32      | entry    | 31 | 0x01 | 33 inline bytes do not fit
            """)
    void aSpoiledRequestFailsAndEndsTheQueue(
            String family, String name, String where, int offset, int flipped, String words) {
        Posted posted = new Posted(family, row(family, name));
        List<byte[]> targets = switch (where) {
            case "entry" -> List.of(posted.entry);
            case "doorbell" -> List.of(posted.doorbell);
            case "both" -> List.of(posted.entry, posted.doorbell);
            case "record" -> List.of(posted.record);
            default -> List.of(posted.msnEntry);
        };
        targets.forEach(bytes -> bytes[offset] ^= (byte) flipped);

        Fault fault = posted.ringAndFetch().fault;

        assertThat(fault).hasMessageContaining(words);
        assertThat(fault.status()).isEqualTo(Status.LOCAL_OPERATION);
        assertThat(posted.queues.fetch()).isNull();
    }

    @ParameterizedTest
    @CsvSource({"mlx5, write_plain, inline_44", "bnxt, write_first, inline_17", "ionic, write_first, inline_17"})
    void limitsAreKept(String family, String write, String inline) {
        Fault message = new Posted(family, row(family, write), 16, 63).ringAndFetch().fault;
        assertThat(message).hasMessageContaining("message limit of 63");
        assertThat(message.status()).isEqualTo(Status.LOCAL_LENGTH);
        assertThat(new Posted(family, row(family, inline), 16, 63).ringAndFetch().fault)
                .hasMessageContaining("inline limit of 16");
    }

    @Test
    void onMlx5APointerOfLengthZeroMeansTwoGibibytes() {
        Posted posted = new Posted("mlx5", row("mlx5", "write_plain"), 32, 1 << 30);
        ByteBuffer.wrap(posted.entry).putInt(32, 0);
        assertThat(posted.ringAndFetch().fault).hasMessageContaining("2147483648 bytes");
    }

    @Test
    void onIonicADoorbellPastTheLastPostMeetsTheOldColour() {
        Posted posted = new Posted("ionic", row("ionic", "write_second_lap"));
        posted.doorbell[0]++;
        assertThat(posted.ringAndFetch().fault).isNull();
        assertThat(posted.queues.fetch().fault).hasMessageContaining("colour");
    }

    @ParameterizedTest
    @CsvSource({"mlx5, write_plain", "bnxt, write_first", "ionic, write_first"})
    void aCompletionQueueOverrunsUnlessItsEntriesAreReturned(String family, String name) throws Fault {
        Posted posted = new Posted(family, row(family, name));
        Queues queues = posted.queues;
        Wqe request = posted.ringAndFetch();
        int depth = queues.sendCompletions().depth();
        for (int i = 0; i < depth - 1; i++) {
            queues.succeed(request);
        }
        assertThatThrownBy(() -> queues.succeed(request)).hasMessageContaining("has overrun");

        returnCompletions(family, queues, 1);
        queues.succeed(request);
        assertThat(queues.sendCompletions.produced()).isEqualTo(depth);
    }

    @ParameterizedTest
    @CsvSource({"mlx5, write_plain", "bnxt, write_first", "ionic, write_first"})
    void aConsumerCannotRunAhead(String family, String name) {
        Posted posted = new Posted(family, row(family, name));
        Wqe request = posted.ringAndFetch();
        returnCompletions(family, posted.queues, 1);
        assertThatThrownBy(() -> posted.queues.succeed(request)).hasMessageContaining("returns 1 entries");
    }

    /** A GPU kernel may write anything at all. */
    @ParameterizedTest
    @ValueSource(strings = {"mlx5", "bnxt", "ionic"})
    void junkIsAFaultOrARequestWithinTheLimits(String family) {
        SplittableRandom random = new SplittableRandom(1);
        List<Vector> rows = Posted.vectors(family, "wqe").stream()
                .filter(row -> row.number("depth") <= 1024)
                .toList();
        int faults = 0;
        for (int round = 0; round < 1000; round++) {
            Posted posted = new Posted(family, rows.get(random.nextInt(rows.size())), 64, 1 << 20);
            for (int i = 0; i < 3; i++) {
                posted.entry[random.nextInt(posted.entry.length)] = (byte) random.nextInt();
            }
            Wqe request = posted.ringAndFetch();
            if (request.fault == null) {
                assertThat(request.length).isBetween(0L, request.inline == null ? 1L << 20 : 64);
            } else {
                faults++;
            }
        }
        assertThat(faults).isBetween(100, 900);
    }

    private static void returnCompletions(String family, Queues queues, int count) {
        long id = queues.sendCompletions().id();
        if (family.equals("mlx5")) {
            Posted.store(
                    ByteBuffer.allocate(4).putInt(count).array(),
                    queues.sendCompletions().record(),
                    0);
        } else {
            long value = count | (family.equals("bnxt") ? 0x44L << 56 | id << 32 : id << 24);
            byte[] bytes = ByteBuffer.allocate(8)
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .putLong(value)
                    .array();
            Posted.store(bytes, queues.sendCompletions().doorbell(), 0);
        }
    }

    private static Vector row(String family, String name) {
        return Posted.vectors(family, "wqe").stream()
                .filter(row -> row.text("name").equals(name))
                .findFirst()
                .orElseThrow();
    }
}
