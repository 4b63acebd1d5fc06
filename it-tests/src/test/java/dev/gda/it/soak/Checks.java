package dev.gda.it.soak;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.GdaException;
import dev.gda.testing.Eventually;
import dev.gda.testing.Resources;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What counts as wrong. */
final class Checks {
    private static final Pattern OF_THE_LIBRARY = Pattern.compile("^gda-|memfd:gda|/dev/infiniband");

    private Checks() {}

    /** Tells whether this is how the library reports a failed peer or an interruption. */
    static boolean isReported(Throwable failure) {
        return failure instanceof GdaException;
    }

    /** Tells whether this is how the library refuses what has been closed or has failed. */
    static boolean isRefusal(Throwable failure) {
        return isReported(failure) || failure instanceof IllegalStateException;
    }

    static void allow(List<Throwable> failures, Predicate<Throwable> allowed) {
        for (Throwable failure : failures) {
            if (!allowed.test(failure)) {
                throw new AssertionError("Ended in the wrong way: " + failure, failure);
            }
        }
    }

    static void same(MemorySegment found, MemorySegment expected, String what) {
        long at = found.mismatch(expected);
        if (at >= 0) {
            throw new AssertionError("Wrong byte in " + what + ", at " + at + " of " + found.byteSize() + ": "
                    + found.get(JAVA_BYTE, at) + " where " + expected.get(JAVA_BYTE, at) + " belongs");
        }
    }

    static void same(long found, long expected, String what) {
        if (found != expected) {
            throw new AssertionError("Wrong value of " + what + ": " + found + " where " + expected + " belongs");
        }
    }

    /** For a process whose first job may have failed, so that there is no earlier state to compare with. */
    static void nothingOfTheLibraryIsLeft() {
        try {
            Eventually.await(
                    "resources to be given back", () -> heldByTheLibrary().isEmpty());
        } catch (AssertionError e) {
            throw new AssertionError("Leaked " + heldByTheLibrary(), e);
        }
    }

    static List<String> heldByTheLibrary() {
        Resources now = Resources.now();
        return Stream.of(now.threads(), now.descriptors(), now.mappings())
                .flatMap(List::stream)
                .filter(OF_THE_LIBRARY.asPredicate())
                .toList();
    }

    static void allZero(MemorySegment found, String what) {
        same(found, MemorySegment.ofArray(new byte[(int) found.byteSize()]), what);
    }
}
