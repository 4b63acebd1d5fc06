package dev.gda.bench.nic;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.os.Libc;
import dev.gda.ring.Ring;
import dev.gda.testing.CCompiler;
import dev.gda.testing.ring.PlainRings;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;

/** Builds {@code post.c} for this processor, and runs it on rings like the Java side's. One call makes 128 posts. */
@SuppressWarnings("restricted")
final class CPeer {
    private static final MethodHandle ROUND = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT), Linker.Option.critical(false));

    private final PlainRings rings = PlainRings.of("mlx5", PlainQueue.NUMBER);
    private final MemorySegment singly;
    private final MemorySegment batched;

    CPeer() throws IOException {
        SymbolLookup library = build();
        singly = library.findOrThrow("singly");
        batched = library.findOrThrow("batched");
        Libc.invoke(
                library.findOrThrow("start"),
                Libc.newCallState(Arena.ofAuto()),
                rings.send.entries().address(),
                rings.send.record().address(),
                rings.send.doorbell().address(),
                rings.sendCompletions.entries().address(),
                rings.sendCompletions.record().address(),
                0);
    }

    int singly(long address, int key) {
        return round(singly, address, key);
    }

    int batched(long address, int key) {
        return round(batched, address, key);
    }

    /** The comparison is fair only if both sides do the same. */
    void requireSameBytesAs(PlainRings java) {
        Ring ours = rings.send;
        if (ours.entries().mismatch(java.send.entries()) >= 0
                || ours.record().mismatch(java.send.record()) >= 0
                || ours.doorbell().mismatch(java.send.doorbell()) >= 0) {
            throw new IllegalStateException("C and Java wrote different requests or doorbells");
        }
    }

    private static int round(MemorySegment function, long address, int key) {
        try {
            return (int) ROUND.invokeExact(function, address, key);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static SymbolLookup build() throws IOException {
        Path folder = Files.createTempDirectory("gda-post");
        Path library = folder.resolve("post.so");
        try (InputStream source = CPeer.class.getResourceAsStream("post.c")) {
            String text = new String(source.readAllBytes(), UTF_8);
            CCompiler.sharedLibrary(library, text, "-O3", "-march=native");
            return SymbolLookup.libraryLookup(library, Arena.global());
        } finally {
            Files.deleteIfExists(library);
            Files.deleteIfExists(folder.resolve("post.so.c"));
            Files.delete(folder);
        }
    }
}
