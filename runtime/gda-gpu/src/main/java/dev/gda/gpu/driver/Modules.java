package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The code that a context has loaded. Loading waits for running kernels, which may be waiting for the rank that loads.
 * So the same code is loaded once for all ranks in the process, and with all its kernels. Thread-safe.
 */
public final class Modules {
    private final DriverContext context;
    private final Map<Object, Long> loaded = new HashMap<>();
    private final Map<Long, Integer> sharedLimits = new HashMap<>();

    Modules(DriverContext context) {
        this.context = context;
    }

    public synchronized long compile(String source, List<String> options) {
        return loaded.computeIfAbsent(List.of(source, options), _ -> {
            Driver driver = context.driver;
            List<String> all = new ArrayList<>(options);
            if (options.stream().noneMatch(option -> option.matches("--?std=.*"))) {
                all.add("-std=c++17");
            }
            if (!driver.isHip()
                    && options.stream().noneMatch(option -> option.matches("(-arch|--gpu-architecture)=.*"))) {
                all.add("-arch=sm_" + driver.attribute(context.device, Constant.MAJOR)
                        + driver.attribute(context.device, Constant.MINOR));
            }
            RuntimeCompiler compiler = RuntimeCompiler.load(driver);
            if (!driver.isHip()) {
                return loadWhole(compiler.compile(source, all));
            }
            // hipRTC compiles for the current device.
            List<byte[]> code = new ArrayList<>();
            context.within(() -> code.add(compiler.compile(source, all)) ? 0 : 1);
            return loadWhole(code.getFirst());
        });
    }

    public synchronized long load(byte[] image) {
        return loaded.computeIfAbsent(ByteBuffer.wrap(image.clone()), _ -> loadWhole(image));
    }

    /** Returns 0 if the module has no such kernel. */
    public long function(long module, String name) {
        try (Arena arena = Arena.ofConfined()) {
            return context.driver.result(DriverCall.FUNCTION, out -> {
                int status = context.status(
                        DriverCall.FUNCTION,
                        out,
                        module,
                        arena.allocateFrom(name).address());
                return status == context.driver.value(Constant.NOT_FOUND) ? 0 : status;
            });
        }
    }

    /** Only ever raises the limit, since all ranks in the process share the function. */
    public synchronized void allowSharedMemory(long function, int bytes) {
        if (bytes > sharedLimits.getOrDefault(function, 0)) {
            context.call(
                    DriverCall.SET_FUNCTION_ATTRIBUTE,
                    function,
                    context.driver.value(Constant.DYNAMIC_SHARED_BYTES),
                    bytes);
            sharedLimits.put(function, bytes);
        }
    }

    synchronized void unload() {
        loaded.values().forEach(module -> context.status(DriverCall.MODULE_UNLOAD, module));
        loaded.clear();
    }

    /** Or the first launch would, and that waits for running kernels too. */
    private void reserveStack(long function) {
        int limit = context.driver.value(Constant.STACK_LIMIT);
        long bytes =
                context.result(DriverCall.FUNCTION_ATTRIBUTE, context.driver.value(Constant.LOCAL_BYTES), function);
        if (bytes > context.result(DriverCall.LIMIT, limit)) {
            context.call(DriverCall.SET_LIMIT, limit, bytes);
        }
    }

    private long loadWhole(byte[] image) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment terminated = arena.allocate(image.length + 1L, Long.BYTES); // as PTX must be
            MemorySegment.copy(image, 0, terminated, JAVA_BYTE, 0, image.length);
            long module = context.result(DriverCall.MODULE_LOAD, terminated.address());
            long count = context.driver.has(DriverCall.FUNCTION_LOAD)
                    ? context.result(DriverCall.FUNCTION_COUNT, module)
                    : 0;
            if (count > 0) {
                MemorySegment functions = arena.allocate(JAVA_LONG, count);
                context.call(DriverCall.FUNCTIONS, functions.address(), count, module);
                for (long function : functions.toArray(JAVA_LONG)) {
                    context.call(DriverCall.FUNCTION_LOAD, function);
                    reserveStack(function);
                }
            }
            return module;
        }
    }
}
