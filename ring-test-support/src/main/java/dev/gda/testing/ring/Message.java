package dev.gda.testing.ring;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.QueuePair;
import java.util.ArrayList;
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

    /** Returns a message whose buffer no NIC has filled. */
    public static Message blank(int immediate, long bytes) {
        return new Message(immediate, "00".repeat((int) bytes));
    }
}
