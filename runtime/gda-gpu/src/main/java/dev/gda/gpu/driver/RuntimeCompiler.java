package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.os.NativeLibrary;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.gpu.layout.Headers;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;

/** NVRTC or hipRTC. Thread-safe. */
final class RuntimeCompiler {
    private final NativeLibrary library;
    private final String prefix;

    private RuntimeCompiler(NativeLibrary library, String prefix) {
        this.library = library;
        this.prefix = prefix;
    }

    static RuntimeCompiler load(Driver driver) {
        Settings settings = Settings.defaults();
        String prefix = driver.isHip() ? "hiprtc" : "nvrtc";
        String chosen = settings.get(GpuSettings.COMPILER);
        List<String> names = chosen.isEmpty() ? usualNames(driver.isHip(), settings.environment()) : List.of(chosen);
        // Before ROCm 5.3 it is part of the driver's library.
        return chosen.isEmpty() && driver.library.find(prefix + "CreateProgram") != null
                ? new RuntimeCompiler(driver.library, prefix)
                : firstThatFits(driver, prefix, names);
    }

    /** A CUDA driver loads no code from the NVRTC of a later major version. */
    static RuntimeCompiler firstThatFits(Driver driver, String prefix, List<String> names) {
        long newest = driver.isHip()
                ? Long.MAX_VALUE
                : driver.result(DriverCall.VERSION, out -> driver.status(DriverCall.VERSION, out)) / 1000;
        String tooNew = null;
        for (String name : names) {
            NativeLibrary library = Driver.firstOf(List.of(name));
            if (library != null) {
                RuntimeCompiler compiler = new RuntimeCompiler(library, prefix);
                if (compiler.majorVersion() <= newest) {
                    return compiler;
                }
                tooNew = name + " is of CUDA " + compiler.majorVersion();
            }
        }
        throw tooNew == null
                ? new ProviderUnavailableException(
                        "There is no run-time compiler for kernels: tried " + String.join(", ", names) + ".",
                        "Install the toolkit, name the library in GDA_GPU_COMPILER, or compile ahead and use Gpu.load.")
                : new ProviderUnavailableException(
                        tooNew + ", and the driver loads code only up to CUDA " + newest + ".",
                        "Install NVRTC " + newest + " and name it in GDA_GPU_COMPILER, or update the driver.");
    }

    int majorVersion() {
        return (int) Driver.resultOr(0, out -> (int) invoke("Version", out, out + Integer.BYTES));
    }

    /** Returns the machine code. */
    byte[] compile(String source, List<String> options) {
        Map<String, String> headers = Headers.read();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            call(
                    "CreateProgram",
                    out.address(),
                    arena.allocateFrom(source).address(),
                    arena.allocateFrom("kernel.cu").address(),
                    headers.size(),
                    texts(arena, headers.values()),
                    texts(arena, headers.keySet()));
            long program = out.get(JAVA_LONG, 0);
            try {
                int status = (int) invoke("CompileProgram", program, options.size(), texts(arena, options));
                if (status != 0) {
                    throw new IllegalArgumentException("The kernel does not compile (" + describe(status) + "):\n"
                            + fetch(arena, program, "ProgramLog").getString(0));
                }
                MemorySegment code = fetch(arena, program, prefix.equals("nvrtc") ? "CUBIN" : "Code");
                return code.asSlice(0, code.byteSize() - 1).toArray(JAVA_BYTE);
            } finally {
                invoke("DestroyProgram", out.address());
            }
        }
    }

    private static List<String> usualNames(boolean hip, Map<String, String> environment) {
        String home = hip
                ? environment.getOrDefault("ROCM_PATH", "/opt/rocm") + "/lib/"
                : environment.getOrDefault("CUDA_HOME", "/usr/local/cuda") + "/lib64/";
        List<String> names = new ArrayList<>(
                hip
                        ? List.of("libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5")
                        : List.of("libnvrtc.so.13", "libnvrtc.so.12"));
        names.addAll(names.stream().map(name -> home + name).toList());
        return names;
    }

    /** The result ends with one more byte, which is 0. */
    private MemorySegment fetch(Arena arena, long program, String what) {
        MemorySegment size = arena.allocate(JAVA_LONG);
        call("Get" + what + "Size", program, size.address());
        MemorySegment bytes = arena.allocate(size.get(JAVA_LONG, 0) + 1);
        call("Get" + what, program, bytes.address());
        return bytes;
    }

    private static long texts(Arena arena, Collection<String> texts) {
        MemorySegment pointers = arena.allocate(ADDRESS, texts.size());
        long index = 0;
        for (String text : texts) {
            pointers.setAtIndex(ADDRESS, index++, arena.allocateFrom(text));
        }
        return pointers.address();
    }

    private void call(String name, long... arguments) {
        int status = (int) invoke(name, arguments);
        if (status != 0) {
            throw new GdaException(prefix + name + " failed: " + describe(status));
        }
    }

    private String describe(int status) {
        return Libc.text(invoke("GetErrorString", status));
    }

    private long invoke(String name, long... arguments) {
        return library.call(prefix + name, arguments);
    }
}
