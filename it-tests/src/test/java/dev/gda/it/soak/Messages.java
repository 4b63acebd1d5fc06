package dev.gda.it.soak;

import dev.gda.api.Settings;
import dev.gda.server.Connection;
import dev.gda.server.Node;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.SplittableRandom;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** A sender trickles and floods in turn, and its reader keeps giving up. All arrive in order, and the sender is held back. */
final class Messages {
    private static final String SECRET = "a secret for this trial alone";
    private static final int TRICKLED = 20;
    private static final int FLOODED = 300;
    private static final int LONG_BYTES = 128 << 10;

    /** Twice the 8 MiB at which a send waits. */
    private static final int MOST_AHEAD = 2 * (8 << 20) / LONG_BYTES + TRICKLED;

    private Messages() {}

    static void run(Plan plan) {
        Settings settings = Settings.builder()
                .environment(plan.topology().variables(0, plan.seed()))
                .build();
        int count = plan.effort() * (TRICKLED + FLOODED);
        AtomicLong sent = new AtomicLong();
        try (Node server = Node.open(SECRET, settings);
                Node client = Node.open(SECRET, settings)) {
            Connection reader = client.connect(server.listen(Node.address("127.0.0.1:0"), peer -> {
                        for (int number = 0; number < count; number++) {
                            boolean trickled = number % (TRICKLED + FLOODED) < TRICKLED;
                            LockSupport.parkNanos(trickled ? 2_000_000 : 0);
                            peer.send(ByteBuffer.allocate(trickled ? Integer.BYTES : LONG_BYTES)
                                    .putInt(number)
                                    .array());
                            sent.incrementAndGet();
                        }
                        peer.closed().join();
                    }))
                    .join();
            SplittableRandom random = plan.random("messages");
            for (int number = 0; number < count; ) {
                byte[] message = receiveBriefly(reader, random);
                if (message != null) {
                    Checks.same(ByteBuffer.wrap(message).getInt(), number++, "the next message's number");
                    LockSupport.parkNanos(number % 100 == TRICKLED ? 100_000_000 : 0);
                    Checks.same(Math.max(sent.get() - number, MOST_AHEAD), MOST_AHEAD, "the sender's lead, at most");
                }
            }
        }
    }

    /** Gives up after about a millisecond, in one of the usual styles, and then returns null. */
    private static byte[] receiveBriefly(Connection reader, SplittableRandom random) {
        long micros = 1 + random.nextInt(2000);
        try {
            return switch (random.nextInt(3)) {
                case 0 -> reader.receive().get(micros, TimeUnit.MICROSECONDS);
                case 1 ->
                    reader.receive().orTimeout(micros, TimeUnit.MICROSECONDS).get();
                default -> reader.receive(Duration.ofNanos(1000 * micros)).get();
            };
        } catch (TimeoutException | ExecutionException | InterruptedException e) {
            if (e instanceof TimeoutException || e.getCause() instanceof TimeoutException) {
                return null;
            }
            throw new AssertionError(e);
        }
    }
}
