package dev.gda.testing.ring;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Status;
import dev.gda.ring.Ring;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * What one poll of a queue pair handed over.
 *
 * @param succeeded how many posts succeeded
 * @param failures the failures of those after them
 */
public record Outcome(int succeeded, List<PostFailedException> failures) {
    /** Posts signalled writes with the tags 0, 1 and so on. */
    public static void postWrites(QueuePair queuePair, int count) {
        for (int tag = 0; tag < count; tag++) {
            if (!queuePair.tryPut(0x1000, 1, 0x2000, 2, 8, Post.COMPLETION, tag)) {
                throw new AssertionError("No room for write " + tag);
            }
        }
    }

    /** Polls, and checks that successes come first and that tags count up by one. */
    public static Outcome poll(QueuePair queuePair) {
        List<Long> tags = new ArrayList<>();
        List<PostFailedException> failures = new ArrayList<>();
        queuePair.poll(Integer.MAX_VALUE, (tag, failure) -> {
            if ((!tags.isEmpty() && tag != tags.getLast() + 1) || (failure == null && !failures.isEmpty())) {
                throw new AssertionError("Tag " + tag + " came out of order, after " + tags + " and " + failures);
            }
            tags.add(tag);
            if (failure != null) {
                failures.add((PostFailedException) failure);
            }
        });
        return new Outcome(tags.size() - failures.size(), failures);
    }

    /** Stores a completion where a reader at {@code count} looks. */
    public static void place(Ring ring, long count, byte[] entry) {
        MemorySegment.copy(entry, 0, ring.entries(), JAVA_BYTE, count % ring.depth() * ring.stride(), entry.length);
    }

    /** Gives each entry the lap bit, bit 0 of one byte, that it had when the reader last passed it: 1 on even laps. */
    public static Ring passed(Ring ring, int byteOffset) {
        for (long count = Math.max(0, ring.start() - ring.depth()); count < ring.start(); count++) {
            byte bit = (byte) (count / ring.depth() % 2 == 0 ? 1 : 0);
            ring.entries().set(JAVA_BYTE, count % ring.depth() * ring.stride() + byteOffset, bit);
        }
        return ring;
    }

    public List<Status> statuses() {
        return failures.stream().map(PostFailedException::status).toList();
    }
}
