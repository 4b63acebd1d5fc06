package dev.gda.gpu.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.Lifetime;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The host's atomics on GPU memory that kernels change with their own. A copy out and back would undo theirs, so a
 * kernel of one thread does these. Thread-safe.
 */
public final class HostAtomics {
    private static final String SOURCE = """
            #include <gda/platform.h>
            extern "C" __global__ void atomic(gda::u64* old, gda::u64* word, gda::u64 adds, gda::u64 expected, gda::u64 value) {
                *old = adds ? gda::fetchAdd(word, value) : gda::compareSwap(word, expected, value);
            }
            """;

    /** The same for CUDA's driver, which then needs no run-time compiler. */
    private static final String PTX = """
            .version 6.3
            .target sm_70
            .address_size 64
            .visible .entry atomic(.param .u64 old, .param .u64 word, .param .u64 adds, .param .u64 expected, .param .u64 value) {
                .reg .u64 %r<6>;
                .reg .pred %p;
                ld.param.u64 %r0, [old];
                ld.param.u64 %r1, [word];
                ld.param.u64 %r2, [adds];
                ld.param.u64 %r3, [expected];
                ld.param.u64 %r4, [value];
                setp.ne.u64 %p, %r2, 0;
                @%p atom.sys.global.add.u64 %r5, [%r1], %r4;
                @!%p atom.sys.global.cas.b64 %r5, [%r1], %r3, %r4;
                st.global.u64 [%r0], %r5;
                ret;
            }
            """;

    /** A rank's memory, and where the kernel of some context finds it. */
    private record Mapped(GpuExport memory, long address, CopyStreams streams, long kernel, Lifetime lifetime) {}

    private final Set<Mapped> mapped = ConcurrentHashMap.newKeySet();

    /** Returns the kernel. Loading waits for running kernels, so call this before any waits for the host. */
    public static long load(Modules modules) {
        long module;
        try {
            module = modules.load(PTX.getBytes(UTF_8));
        } catch (GdaException takesNoPtx) {
            module = modules.compile(SOURCE, List.of());
        }
        return modules.function(module, "atomic");
    }

    /** Has a kernel from {@link #load} do the atomics on this memory, until the result is run. */
    public Runnable add(GpuExport memory, long address, CopyStreams streams, long kernel) {
        Mapped entry = new Mapped(memory, address, streams, kernel, new Lifetime("This GPU window is closed"));
        mapped.add(entry);
        return () -> {
            mapped.remove(entry);
            entry.lifetime.end();
        };
    }

    /** Returns the word's old value, or nothing if no kernel has atomics on it. */
    OptionalLong apply(GpuExport memory, long offset, boolean adds, long expected, long value) {
        for (Mapped entry : mapped) {
            long at = memory.address + offset - entry.memory.address;
            if (entry.memory.process == memory.process && at >= 0 && at < entry.memory.size) {
                return entry.lifetime.get(() -> OptionalLong.of(
                        entry.streams.run(entry.kernel, entry.address + at, adds ? 1 : 0, expected, value)));
            }
        }
        return OptionalLong.empty();
    }
}
