package dev.gda.job.control;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What one thread of a rank was doing when the job stalled.
 *
 * @param doing the words that follow "rank N" in the report
 * @param frames the innermost frames of the user's code
 */
record ThreadSnapshot(int rank, State state, String doing, List<String> frames, boolean holdsLock) {
    enum State {
        WAITING,
        CLOSED,
        ELSEWHERE,
        SILENT
    }

    private static final int FRAMES = 3;
    private static final int LONGEST_TEXT = 500;
    private static final Pattern PLATFORM = Pattern.compile("(java|javax|jdk|sun|com\\.sun)\\..*");
    private static final Pattern LIBRARY =
            Pattern.compile("dev\\.gda\\.(api|job|mux|proxy|shmem|gin|ep|gpu|server|cli\\.run)\\..*");

    /** A provider's frames can have any name, but in a wait they lie inside the call from one of these layers. */
    private static final Pattern ABOVE_PROVIDERS = Pattern.compile("dev\\.gda\\.(job|shmem|gin|ep|gpu)\\..*");

    static ThreadSnapshot waiting(int rank, Thread thread, String what, long waitedNanos, boolean closed) {
        String doing = String.format(Locale.ROOT, "has waited %.1f s for %s", waitedNanos / 1e9, what);
        return of(rank, closed ? State.CLOSED : State.WAITING, thread, doing);
    }

    static ThreadSnapshot elsewhere(int rank, Thread thread, boolean joinedTheJob) {
        return of(
                rank,
                State.ELSEWHERE,
                thread,
                switch (thread.getState()) {
                    case TERMINATED -> joinedTheJob ? "has ended without closing the job" : "has ended";
                    case BLOCKED, WAITING, TIMED_WAITING -> "is asleep or blocked, but not on a peer";
                    default -> "is running";
                });
    }

    static ThreadSnapshot silent(int rank) {
        return new ThreadSnapshot(
                rank, State.SILENT, "does not answer: it may be stopped, paused or cut off", List.of(), false);
    }

    /** Returns whether the thread's innermost frame, the JDK's apart, is this library's. */
    static boolean isInLibrary(Thread thread) {
        return Arrays.stream(thread.getStackTrace())
                .filter(frame -> !isIn(PLATFORM, frame))
                .limit(1)
                .anyMatch(frame -> isIn(LIBRARY, frame));
    }

    static ThreadSnapshot read(int rank, WireReader in) {
        State state = in.getEnum(State.class);
        String doing = in.getString();
        List<String> frames = new ArrayList<>();
        for (int count = in.getInt(0, FRAMES); count > 0; count--) {
            frames.add(in.getString());
        }
        return new ThreadSnapshot(rank, state, doing, frames, in.getBoolean());
    }

    /** Adds the names of the locks that the thread holds, if there are any. */
    ThreadSnapshot holding(@Nullable String locks) {
        return locks == null ? this : new ThreadSnapshot(rank, state, doing + ". It holds " + cut(locks), frames, true);
    }

    void write(WireWriter out) {
        out.putEnum(state).putString(doing).putInt(frames.size());
        frames.forEach(out::putString);
        out.putBoolean(holdsLock);
    }

    private static ThreadSnapshot of(int rank, State state, Thread thread, String doing) {
        List<String> frames = Arrays.stream(thread.getStackTrace())
                .dropWhile(frame -> state != State.ELSEWHERE && !isIn(ABOVE_PROVIDERS, frame))
                .filter(frame -> !isIn(PLATFORM, frame) && !isIn(LIBRARY, frame))
                .limit(FRAMES)
                .map(frame -> cut(frame.getClassName() + "." + frame.getMethodName() + "(" + frame.getFileName() + ":"
                        + frame.getLineNumber() + ")"))
                .toList();
        String name = thread.getName().isEmpty() ? "#" + thread.threadId() : thread.getName();
        return new ThreadSnapshot(rank, state, cut("(thread " + name + ") " + doing), frames, false);
    }

    private static boolean isIn(Pattern packages, StackTraceElement frame) {
        return packages.matcher(frame.getClassName()).matches();
    }

    private static String cut(String text) {
        return text.length() > LONGEST_TEXT ? text.substring(0, LONGEST_TEXT) + "..." : text;
    }
}
