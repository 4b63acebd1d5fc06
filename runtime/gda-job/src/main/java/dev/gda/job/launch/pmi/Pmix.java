package dev.gda.job.launch.pmi;

import static java.lang.foreign.ValueLayout.JAVA_BOOLEAN;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import dev.gda.api.os.NativeLibrary;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.job.launch.pmi.PmixAbi.Constants;
import dev.gda.job.launch.pmi.PmixAbi.Directive;
import dev.gda.job.launch.pmi.PmixAbi.Proc;
import dev.gda.job.launch.pmi.PmixAbi.Value;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.Base64;
import java.util.concurrent.Executors;
import java.util.function.Function;

/** A client of the launcher's PMIx server, through libpmix. A process may have one session after another. */
public final class Pmix implements KeyValueStore {
    private static final String OR_DO_WITHOUT = "or set GDA_RENDEZVOUS and GDA_SECRET_FILE to do without.";

    private final Duration limit;
    private final NativeLibrary library;
    private final int size;

    // Not closed by hand, because a call that has timed out may still be using it.
    private final Arena arena = Arena.ofAuto();
    private final MemorySegment self = arena.allocate(Proc.SIZE, Long.BYTES);

    public Pmix(String file, Duration limit) {
        this.limit = limit;
        try {
            library = NativeLibrary.load(file, "Set GDA_PMIX_LIBRARY to the launcher's own libpmix, " + OR_DO_WITHOUT);
        } catch (ProviderUnavailableException e) {
            throw new GdaException(
                    "Cannot join the job: it was launched with PMIx, but " + file + " does not load. Install it"
                            + " (Debian: libpmix2), give its path in GDA_PMIX_LIBRARY, " + OR_DO_WITHOUT,
                    e);
        }
        await("PMIx_Init", "the launcher to answer", self.address(), 0, 0);
        size = get(Constants.RANK_WILDCARD, PmixAbi.JOB_SIZE, Constants.UINT32, data -> data.get(JAVA_INT, 0));
    }

    @Override
    public int rank() {
        return self.get(JAVA_INT, Proc.RANK);
    }

    @Override
    public int size() {
        return size;
    }

    @Override
    public void put(String key, byte[] bytes) {
        MemorySegment value = arena.allocate(Value.SIZE, Long.BYTES);
        value.set(JAVA_SHORT, Value.TYPE, Constants.STRING);
        value.set(JAVA_LONG, Value.DATA, string(Base64.getEncoder().encodeToString(bytes)));
        call("PMIx_Put", Constants.GLOBAL, string(key), value.address());
    }

    @Override
    public void fence() {
        call("PMIx_Commit");
        MemorySegment collect = arena.allocate(Directive.SIZE, Long.BYTES);
        collect.setString(Directive.KEY, PmixAbi.COLLECT_DATA);
        collect.set(JAVA_SHORT, Directive.VALUE + Value.TYPE, Constants.BOOL);
        collect.set(JAVA_BOOLEAN, Directive.VALUE + Value.DATA, true);
        await("PMIx_Fence", "the other ranks to join", 0, 0, collect.address(), 1);
    }

    @Override
    public byte[] get(int rank, String key) {
        return get(rank, key, Constants.STRING, data -> {
            long text = data.get(JAVA_LONG, 0);
            try {
                return text == 0 ? new byte[0] : Base64.getDecoder().decode(Libc.text(text));
            } finally {
                Libc.call("free", text);
            }
        });
    }

    @Override
    public void finish() {
        await("PMIx_Finalize", "the launcher to answer", 0, 0);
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

    private void await(String function, String what, long... arguments) {
        BlockingCalls.await(function, what, limit, Executors.callable(() -> call(function, arguments)));
    }

    private void call(String function, long... arguments) {
        int status;
        try {
            status = (int) library.call(function, arguments);
        } finally {
            Reference.reachabilityFence(arena);
        }
        if (status != Constants.SUCCESS) {
            throw new GdaException("Cannot join the job: " + function + " failed with "
                    + Libc.text(library.call("PMIx_Error_string", status)) + " (" + status
                    + "). Set GDA_PMIX_LIBRARY to the launcher's own libpmix, " + OR_DO_WITHOUT);
        }
    }

    private long string(String text) {
        return arena.allocateFrom(text).address();
    }
}
