package dev.gda.testing.ring;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.ring.ReceiveCqe;
import dev.gda.ring.ReceiveQueue;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/** A received message, with its payload in hexadecimal. */
public record Message(int immediate, String payload) {
    /** Returns all that have arrived. */
    public static List<Message> receive(QueuePair queuePair) {
        List<Message> messages = new ArrayList<>();
        queuePair.receive(
                Integer.MAX_VALUE,
                (immediate, buffer, offset, bytes) -> messages.add(new Message(
                        immediate,
                        HexFormat.of().formatHex(buffer.asSlice(offset, bytes).toArray(JAVA_BYTE)))));
        return messages;
    }

    /** Expects one message of this length, which is refused if it is over the limit. No NIC fills its buffer. */
    public static void expect(QueuePair queuePair, int immediate, long bytes, byte[] carried) {
        if (bytes > QueuePair.MESSAGE_LIMIT) {
            String refusal = assertThrows(PostFailedException.class, () -> receive(queuePair))
                    .getMessage();
            assertTrue(refusal.contains("a message of " + bytes + " bytes"), refusal);
        } else {
            String payload = HexFormat.of().formatHex(Arrays.copyOf(carried, (int) bytes));
            assertEquals(List.of(new Message(immediate, payload)), receive(queuePair));
        }
    }

    /** Expects the fields of the next completion to be the row's, also for a message too long to be handed over. */
    public static ReceiveCqe expectDecoded(ReceiveQueue queue, Vector row, boolean written) {
        ReceiveCqe arrival = new ReceiveCqe();
        assertTrue(queue.poll(arrival));
        assertNull(arrival.failure());
        assertEquals(row.number("byte_len"), arrival.bytes());
        assertEquals(row.integer("imm"), arrival.immediate());
        assertEquals(written, arrival.written());
        return arrival;
    }
}
