package dev.gda.job.launch;

import static java.lang.foreign.ValueLayout.JAVA_BOOLEAN;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Linking;
import dev.gda.job.launch.PmixAbi.Constants;
import dev.gda.job.launch.PmixAbi.Directive;
import dev.gda.job.launch.PmixAbi.Proc;
import dev.gda.job.launch.PmixAbi.Value;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.Base64;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;

/** A session with the launcher's PMIx server, which keeps values for the ranks of a launch. Not thread-safe. */
final class Pmix {
    private static final Setting<String> LIBRARY = Setting.text("pmix.library", "libpmix.so.2");
    private static final long LONGEST_VALUE = 1 << 24;

    private final Duration limit;
    private final SymbolLookup library;

    // Not closed by hand, because a call that has timed out may still be using it.
    private final Arena arena = Arena.ofAuto();
    private final MemorySegment self = arena.allocate(Proc.SIZE, Long.BYTES);

    Pmix(Settings settings) {

        limit = settings.get(Settings.STARTUP);
        try {
            library = Linking.library(settings.get(LIBRARY));
        } catch (IllegalArgumentException e) {
            throw new GdaException(
                    "Cannot join the job: it was launched with PMIx, but " + settings.get(LIBRARY)
                            + " does not load. Install it (Debian: libpmix2), give its path in " + LIBRARY.variable()
                            + ", or set GDA_RENDEZVOUS and GDA_SECRET_FILE to do without.",
                    e);
        }
        await("PMIx_Init", "the launcher to answer", self.address(), 0, 0, 0, 0);
    }

    int rank() {
        return self.get(JAVA_INT, Proc.RANK);
    }

    /** Returns one of the launcher's figures about the whole job. */
    int count(String key) {
        return get(Constants.RANK_WILDCARD, key, Constants.UINT32, data -> data.get(JAVA_INT, 0));
    }

    /** Collective. Publishes this rank's value; afterwards every rank's can be read. */
    void share(String key, byte[] bytes) {
        MemorySegment value = arena.allocate(Value.SIZE, Long.BYTES);
        value.set(JAVA_SHORT, Value.TYPE, Constants.STRING);
        value.set(JAVA_LONG, Value.DATA, string(Base64.getEncoder().encodeToString(bytes)));
        call("PMIx_Put", Constants.GLOBAL, string(key), value.address(), 0, 0);
        call("PMIx_Commit", 0, 0, 0, 0, 0);

        MemorySegment collect = arena.allocate(Directive.SIZE, Long.BYTES);
        collect.setString(Directive.KEY, PmixAbi.COLLECT_DATA);
        collect.set(JAVA_SHORT, Directive.VALUE + Value.TYPE, Constants.BOOL);
        collect.set(JAVA_BOOLEAN, Directive.VALUE + Value.DATA, true);
        await("PMIx_Fence", "the other ranks to join", 0, 0, collect.address(), 1, 0);
    }

    byte[] read(int rank, String key) {
        return get(rank, key, Constants.STRING, data -> {
            long text = data.get(JAVA_LONG, 0);
            try {
                return text == 0
                        ? new byte[0]
                        : Base64.getDecoder()
                                .decode(Libc.memoryAt(text, LONGEST_VALUE).getString(0));
            } finally {
                Libc.call("free", text);
            }
        });
    }

    /** Ends the session. Left out after a failure, so that the launcher ends the job when this process exits. */
    void finish() {
        await("PMIx_Finalize", "the launcher to answer", 0, 0, 0, 0, 0);
    }

    private <T> T get(long rank, String key, short type, Function<MemorySegment, T> reader) {
        MemorySegment owner = arena.allocate(Proc.SIZE, Long.BYTES).copyFrom(self);
        owner.set(JAVA_INT, Proc.RANK, (int) rank);
        MemorySegment result = arena.allocate(JAVA_LONG);
        await("PMIx_Get", "the value " + key, owner.address(), string(key), 0, 0, result.address());
        MemorySegment value = Libc.memoryAt(result.get(JAVA_LONG, 0), Value.SIZE);
        try {
            if (value.address() == 0 || value.get(JAVA_SHORT, Value.TYPE) != type) {
                throw new GdaException("Cannot join the job: PMIx gave " + key + " with the wrong type.");
            }
            return reader.apply(value.asSlice(Value.DATA));
        } finally {
            Libc.call("free", value.address());
        }
    }

    /** PMIx's blocking calls heed neither interruption nor, on every server, a time limit. */
    private void await(String function, String what, long a, long b, long c, long d, long e) {
        FutureTask<Boolean> task = new FutureTask<>(() -> call(function, a, b, c, d, e), true);
        Thread.ofPlatform().daemon().name("gda-pmix").start(task);
        try {
            task.get(limit.isZero() ? Long.MAX_VALUE : Waiter.nanos(limit), TimeUnit.NANOSECONDS);
        } catch (ExecutionException failure) {
            throw failure.getCause() instanceof GdaException known
                    ? known
                    : new GdaException(function + " failed: " + failure.getCause(), failure);
        } catch (TimeoutException late) {
            throw new GdaTimeoutException("Waited " + limit.toMillis() + " ms in " + function + " for " + what
                    + ". Check that every task of the launch joins the job, or raise GDA_STARTUP.");
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw Failures.interrupted(what);
        }
    }

    private void call(String function, long a, long b, long c, long d, long e) {
        int status = (int) invoke(function, a, b, c, d, e);
        if (status != Constants.SUCCESS) {
            long words = invoke("PMIx_Error_string", status, 0, 0, 0, 0);
            throw new GdaException("Cannot join the job: " + function + " failed with "
                    + Libc.memoryAt(words, LONGEST_VALUE).getString(0) + " (" + status + "). Set " + LIBRARY.variable()
                    + " to the launcher's own libpmix, or set GDA_RENDEZVOUS and GDA_SECRET_FILE to do without.");
        }
    }

    private long invoke(String function, long a, long b, long c, long d, long e) {
        MemorySegment address = library.find(function)
                .orElseThrow(() -> new GdaException(LIBRARY.variable() + " names a library without " + function + "."));
        try {
            return Libc.invoke(address, Libc.newCallState(arena), a, b, c, d, e, 0);
        } finally {
            Reference.reachabilityFence(arena);
        }
    }

    private long string(String text) {
        return arena.allocateFrom(text).address();
    }
}
