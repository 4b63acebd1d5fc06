package dev.gda.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.NativeLibrary;
import dev.gda.testing.CCompiler;
import dev.gda.testing.Prerequisites;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;

/** Calls the functions of {@code on_cpu.cpp}. */
final class OnCpu {
    static final Path FOLDER = Path.of("target", "headers").toAbsolutePath();
    private static Path library;

    private OnCpu() {}

    /** Puts a resource beside the headers, and returns its path. */
    static String extract(String resource) {
        try (InputStream in = OnCpu.class.getResourceAsStream(resource)) {
            Gpu.writeHeaders(FOLDER);
            Files.copy(in, FOLDER.resolve(resource), StandardCopyOption.REPLACE_EXISTING);
            return FOLDER.resolve(resource).toString();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static synchronized Path library() {
        if (library == null) {
            Prerequisites.requireProgram("g++", "g++");
            Path built = FOLDER.resolve("on_cpu.so");
            CCompiler.run(List.of(
                    "g++",
                    "-std=c++17",
                    "-O2",
                    "-Wall",
                    "-Wextra",
                    "-Werror",
                    "-shared",
                    "-fPIC",
                    "-I" + FOLDER,
                    extract("on_cpu.cpp"),
                    "-o",
                    built.toString()));
            library = built;
        }
        return library;
    }

    static long call(String function, long... arguments) {
        return call(library(), function, arguments);
    }

    static long call(Path library, String function, long... arguments) {

        MemorySegment symbol = NativeLibrary.load(library.toString(), "").function(function);
        return NativeLibrary.invoke(symbol, arguments);
    }

    /** Returns a struct that starts with these words, and goes on with zeros. */
    static MemorySegment struct(Arena arena, long... words) {
        return arena.allocate(1024, 128).copyFrom(arena.allocateFrom(JAVA_LONG, words));
    }
}
