package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.os.NativeLibrary;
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
import org.slf4j.LoggerFactory;

/** CUDA's or HIP's library, started, with at least one GPU. Thread-safe. */
public final class Driver {
    private static final List<String> USUAL =
            List.of("libcuda.so.1", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5");
    private static final int TEXT_BYTES = 256;

    /** A library cannot be started twice, so this is kept for the process, by the setting's value. */
    private static final Map<String, Driver> STARTED = new HashMap<>();

    final NativeLibrary library;
    private final GpuMemory.Kind kind;
    private final Map<DriverCall, MemorySegment> functions = new EnumMap<>(DriverCall.class);

    private Driver(NativeLibrary library) {
        this.library = library;
        this.kind = library.find(DriverCall.INIT.hip) != null ? GpuMemory.Kind.HIP : GpuMemory.Kind.CUDA;
        for (DriverCall call : DriverCall.values()) {
            if (!nameOf(call).isEmpty()) {
                functions.computeIfAbsent(call, _ -> library.find(nameOf(call)));
            }
        }
    }

    /** Throws {@link ProviderUnavailableException} if there is no driver or no GPU. */
    public static synchronized Driver get() {
        return STARTED.computeIfAbsent(Settings.defaults().get(GpuSettings.DRIVER), Driver::start);
    }

    public GpuMemory.Kind kind() {
        return kind;
    }

    public int deviceCount() {
        return (int) result(DriverCall.DEVICE_COUNT, out -> status(DriverCall.DEVICE_COUNT, out));
    }

    /** Returns the GPU that owns an address, or -1. */
    public int deviceOf(long address) {
        int attribute = value(Constant.POINTER_DEVICE);
        return (int) Driver.resultOr(-1, out -> status(DriverCall.POINTER_ATTRIBUTE, out, attribute, address));
    }

    /** Returns -1 if this process cannot see that GPU. */
    int deviceAt(String pciAddress) {
        for (int device = deviceCount() - 1; device >= 0; device--) {
            if (text(DriverCall.DEVICE_PCI, device).equalsIgnoreCase(pciAddress)) {
                return device;
            }
        }
        return -1;
    }

    public int attribute(int device, Constant attribute) {
        return (int) result(
                DriverCall.DEVICE_ATTRIBUTE, out -> status(DriverCall.DEVICE_ATTRIBUTE, out, value(attribute), device));
    }

    /** Returns the text that a call such as {@link DriverCall#DEVICE_NAME} gives. */
    public String text(DriverCall call, int device) {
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
    public boolean has(DriverCall call) {
        return functions.containsKey(call);
    }

    public void check(DriverCall call, int status) {
        if (status != 0) {
            throw new GdaException(describe(call, status));
        }
    }

    public String describe(DriverCall call, int status) {
        long text = isHip()
                ? NativeLibrary.invoke(function(DriverCall.ERROR_TEXT), status)
                : resultOr(0, out -> status(DriverCall.ERROR_TEXT, status, out));
        return nameOf(call) + " failed: " + (text == 0 ? "an unknown error" : Libc.text(text)) + " (error " + status
                + ")";
    }

    /** Runs a call that stores a word or less at the address that it is given, and returns that, or throws. */
    public long result(DriverCall call, LongToIntFunction invocation) {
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
    public int status(DriverCall call, long... arguments) {
        return (int) NativeLibrary.invoke(function(call), arguments);
    }

    public MemorySegment function(DriverCall call) {
        MemorySegment function = functions.get(call);
        if (function == null) {
            throw new GdaException("This GPU driver has no " + nameOf(call) + ". Install a newer one.");
        }
        return function;
    }

    /** Returns the first of these libraries that loads, or null. */
    static @Nullable NativeLibrary firstOf(List<String> names) {
        Libc.requireAccess();
        for (String name : names) {
            try {
                return NativeLibrary.load(name, "Check GDA_GPU_DRIVER and GDA_GPU_COMPILER.");
            } catch (ProviderUnavailableException absent) {
                LoggerFactory.getLogger(Driver.class).debug("{}", absent.getMessage());
            }
        }
        return null;
    }

    private String nameOf(DriverCall call) {
        return isHip() ? call.hip : call.cuda;
    }

    private static Driver start(String chosen) {
        List<String> names = chosen.isEmpty() ? USUAL : List.of(chosen);
        List<String> unavailableReasons = new ArrayList<>();
        for (String name : names) {
            NativeLibrary library = firstOf(List.of(name));
            if (library != null) {
                Driver driver = new Driver(library);
                String reason = driver.initialise();
                if (reason == null) {
                    return driver;
                }
                unavailableReasons.add(name + " " + reason + ".");
            }
        }
        throw new ProviderUnavailableException(
                unavailableReasons.isEmpty()
                        ? "There is no GPU driver: tried " + String.join(", ", names) + "."
                        : "There is no usable GPU: " + String.join(" ", unavailableReasons),
                "Run on a machine with an NVIDIA or AMD GPU and its driver; GDA_GPU_DRIVER names the library if it"
                        + " lies elsewhere.");
    }

    private @Nullable String initialise() {
        if (!has(DriverCall.INIT)) {
            return "is neither CUDA's driver nor HIP's";
        }
        // Streams beyond this many share hardware queues, where a copy could queue behind a kernel that waits for it.
        Libc.setEnvironment(
                isHip() ? "GPU_MAX_HW_QUEUES" : "CUDA_DEVICE_MAX_CONNECTIONS", isHip() ? "16" : "32", false);
        int status = status(DriverCall.INIT, 0);
        if (status != 0) {
            return "does not start, as " + describe(DriverCall.INIT, status);
        }
        return resultOr(0, out -> status(DriverCall.DEVICE_COUNT, out)) == 0 ? "finds none" : null;
    }
}
