package dev.gda.job.check;

import java.lang.StackWalker.Option;
import java.lang.StackWalker.StackFrame;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the innermost frame of the program's own code, and what it called. Thread-safe. */
final class CallSites {
    private static final StackWalker WALKER = StackWalker.getInstance(Set.of(Option.RETAIN_CLASS_REFERENCE), 14);

    // Not a constant, so that it follows a relocation by the Shade plugin.
    private static final String ROOT = CallSites.class.getPackageName().replace("job.check", "");

    private static final ClassValue<Owner> OWNERS = new ClassValue<>() {
        @Override
        protected Owner computeValue(Class<?> type) {
            String name = type.getName();
            if (Stream.of("job.", "shmem.", "gin.", "ep.").anyMatch(layer -> name.startsWith(ROOT + layer))) {
                return Owner.LIBRARY;
            }
            return name.startsWith("java.") || name.startsWith("jdk.") ? Owner.JDK : Owner.PROGRAM;
        }
    };

    private enum Owner {
        LIBRARY,
        JDK,
        PROGRAM
    }

    private record Key(Class<?> library, String call, Class<?> program, String method, int instruction) {}

    private final int rank;
    private final Map<Key, CallSite> known = new ConcurrentHashMap<>();
    private final AtomicInteger numbers = new AtomicInteger();

    CallSites(int rank) {
        this.rank = rank;
    }

    CallSite ofCaller() {
        StackFrame[] called = new StackFrame[1];
        StackFrame caller = WALKER.walk(frames -> frames.filter(frame -> {
                            Owner owner = OWNERS.get(frame.getDeclaringClass());
                            called[0] = owner == Owner.LIBRARY ? frame : called[0];
                            return owner == Owner.PROGRAM;
                        })
                        .findFirst())
                .orElse(null);
        StackFrame last = caller != null ? caller : called[0];
        Key key = new Key(
                called[0].getDeclaringClass(),
                called[0].getMethodName(),
                last.getDeclaringClass(),
                last.getMethodName(),
                last.getByteCodeIndex());
        return known.computeIfAbsent(
                key,
                _ -> new CallSite(
                        rank, numbers.getAndIncrement(), key.library.getSimpleName() + "." + key.call, line(caller)));
    }

    private static String line(@Nullable StackFrame frame) {
        if (frame == null) {
            return "a method reference, or a thread of the library";
        }
        return new StackTraceElement(
                        frame.getClassName(), frame.getMethodName(), frame.getFileName(), frame.getLineNumber())
                .toString();
    }
}
