package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.util.HexFormat;

/** What a peer in another process does. */
public final class PeerProcess {
    private PeerProcess() {}

    /** Exposes both kinds of memory, and answers one message with its number plus the first word of each. */
    public static void serve(Device device, String endpoint) {
        HexFormat hex = HexFormat.of();
        QueuePair queue = device.createQueuePair();
        queue.connect(hex.parseHex(endpoint));
        Region library = device.allocate(Cases.SIZE);
        Region own = device.register(Arena.global().allocate(Cases.SIZE, 8), Access.ALL);
        System.out.println("endpoint " + hex.formatHex(queue.endpoint()));
        System.out.println("library " + hex.formatHex(library.descriptor()));
        System.out.println("caller " + hex.formatHex(own.descriptor()));
        IO.readln();
        int[] number = new int[1];
        Eventually.await("a message", () -> queue.receive(1, (immediate, _, _, _) -> number[0] = immediate) > 0);
        long words = library.segment().get(JAVA_LONG, 0) + own.segment().get(JAVA_LONG, 0);
        queue.send(number[0] + (int) words, Post.DEFAULT);
        queue.quiet();
    }
}
