package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongToIntFunction;
import org.jspecify.annotations.Nullable;

/** CUDA's or HIP's library, started, with at least one GPU. Thread-safe. */
public final class Driver {
    /** The driver's library, in place of the usual names. */
    static final Setting<String> LIBRARY = Setting.text("gpu.driver", "");

    private static final List<String> USUAL =
            List.of("libcuda.so.1", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5");
    private static final int TEXT_BYTES = 256;

    /** A library cannot be started twice, so this is kept for the process, by the setting's value. */
    private static final Map<String, Driver> STARTED = new HashMap<>();

    public final Origins origins = new Origins();

    final Library library;
    final Contexts contexts = new Contexts(this);
    final Pins pins = new Pins();
    private final GpuMemory.Kind kind;
    private final Map<Call, MemorySegment> functions = new EnumMap<>(Call.class);

    private Driver(Library library) {
        this.library = library;
        this.kind = library.find(Call.INIT.hip) != null ? GpuMemory.Kind.HIP : GpuMemory.Kind.CUDA;
        for (Call call : Call.values()) {
            functions.computeIfAbsent(call, _ -> library.find(nameOf(call)));
        }
    }

    /** Throws {@link ProviderUnavailableException} if there is no driver or no GPU. */
    public static synchronized Driver get() {
        return STARTED.computeIfAbsent(Settings.defaults().get(LIBRARY), Driver::start);
    }

    public GpuMemory.Kind kind() {
        return kind;
    }

    public Contexts contexts() {
        return contexts;
    }

    public int deviceCount() {
        return (int) result(Call.DEVICE_COUNT, out -> status(Call.DEVICE_COUNT, out));
    }

    public int attribute(int device, Constant attribute) {
        return (int) result(Call.DEVICE_ATTRIBUTE, out -> status(Call.DEVICE_ATTRIBUTE, out, value(attribute), device));
    }

    /** Returns the text that a call such as {@link Call#DEVICE_NAME} gives. */
    public String text(Call call, int device) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment text = arena.allocate(TEXT_BYTES);
            check(call, status(call, text.address(), TEXT_BYTES - 1, device));
            return text.getString(0);
        }
    }

    public int value(Constant constant) {
        return isHip() ? constant.hip : constant.cuda;
    }

    /** Returns whether this version of the driver has the function. */
    public boolean has(Call call) {
        return functions.containsKey(call);
    }

    public void check(Call call, int status) {
        if (status != 0) {
            throw new GdaException(describe(call, status));
        }
    }

    public String describe(Call call, int status) {
        long text = isHip()
                ? Library.invoke(function(Call.ERROR_TEXT), status)
                : resultOr(0, out -> status(Call.ERROR_TEXT, status, out));
        return nameOf(call) + " failed: " + Library.textAt(text) + " (error " + status + ")";
    }

    /** Runs a call that stores a word or less at the address that it is given, and returns that, or throws. */
    public long result(Call call, LongToIntFunction invocation) {
        return resultOr(0, out -> {
            check(call, invocation.applyAsInt(out));
            return 0;
        });
    }

    /** As {@link #result}, with a value for failure. */
    public static long resultOr(long failed, LongToIntFunction invocation) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG);
            return invocation.applyAsInt(out.address()) == 0 ? out.get(JAVA_LONG, 0) : failed;
        }
    }

    boolean isHip() {
        return kind == GpuMemory.Kind.HIP;
    }

    /** Makes a call that needs no context. */
    int status(Call call, long... arguments) {
        return (int) Library.invoke(function(call), arguments);
    }

    MemorySegment function(Call call) {
        MemorySegment function = functions.get(call);
        if (function == null) {
            throw new GdaException("This GPU driver has no " + nameOf(call) + ". Install a newer one.");
        }
        return function;
    }

    private String nameOf(Call call) {
        return isHip() ? call.hip : call.cuda;
    }

    private static Driver start(String chosen) {
        List<String> names = chosen.isEmpty() ? USUAL : List.of(chosen);
        List<String> obstacles = new ArrayList<>();
        for (String name : names) {
            Library library = Library.firstOf(List.of(name));
            if (library != null) {
                Driver driver = new Driver(library);
                String obstacle = driver.initialise();
                if (obstacle == null) {
                    return driver;
                }
                obstacles.add(name + " " + obstacle + ".");
            }
        }
        throw new ProviderUnavailableException(
                obstacles.isEmpty()
                        ? "There is no GPU driver: tried " + String.join(", ", names) + "."
                        : "There is no usable GPU: " + String.join(" ", obstacles),
                "Run on a machine with an NVIDIA or AMD GPU and its driver; GDA_GPU_DRIVER names the library if it"
                        + " lies elsewhere.");
    }

    private @Nullable String initialise() {
        if (!has(Call.INIT)) {
            return "is neither CUDA's driver nor HIP's";
        }
        // Streams beyond this many share hardware queues, where a copy could be stuck behind a kernel that waits for
        // it.
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment variable = arena.allocateFrom(isHip() ? "GPU_MAX_HW_QUEUES" : "CUDA_DEVICE_MAX_CONNECTIONS");
            Libc.call(
                    "setenv",
                    variable.address(),
                    arena.allocateFrom(isHip() ? "16" : "32").address(),
                    0);
        }
        int status = status(Call.INIT, 0);
        if (status != 0) {
            return "does not start, as " + describe(Call.INIT, status);
        }
        return resultOr(0, out -> status(Call.DEVICE_COUNT, out)) == 0 ? "finds none" : null;
    }
}
