package dev.gda.gpu.driver;

import dev.gda.api.GdaException;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;

/** The GPU memory of other ranks that a context has attached. An IPC handle opens once, so they are counted. Thread-safe. */
final class Imports {
    private static final class Opened {
        final long base;
        int users;

        Opened(long base) {
            this.base = base;
        }
    }

    private final Context context;
    private final Map<String, Opened> byHandle = new HashMap<>();

    Imports(Context context) {
        this.context = context;
    }

    Attachment attach(Export memory) {
        if (memory.isOfThisProcess() || memory.size == 0) {
            if (!memory.pciAddress.equals(context.pciAddress) && memory.canBeMappedIn(context)) {
                int status = context.status(Call.ENABLE_PEER, memory.context, 0);
                context.driver.check(
                        Call.ENABLE_PEER, status == context.driver.value(Constant.PEER_ENABLED) ? 0 : status);
            }
            return new Attachment(memory.address, () -> {});
        }
        String name = HexFormat.of().formatHex(memory.ipcHandle);
        synchronized (this) {
            Opened opened = byHandle.computeIfAbsent(name, _ -> new Opened(open(memory)));
            opened.users++;
            return new Attachment(
                    opened.base + memory.offset, () -> context.streams.putOff(() -> release(name, opened)));
        }
    }

    private long open(Export memory) {
        if (memory.ipcHandle.length == 0) {
            throw new GdaException(
                    "Another process cannot reach this GPU memory: the driver gives it no IPC handle. Use"
                            + " memory from Gpu.allocate or cudaMalloc, not managed, pooled or virtual memory.");
        }
        Driver driver = context.driver;
        return driver.result(
                Call.IPC_OPEN,
                out -> context.within(() -> (int) Library.invokeWithHandle(
                        driver.function(Call.IPC_OPEN),
                        out,
                        memory.ipcHandle,
                        driver.value(Constant.IPC_ENABLE_PEER))));
    }

    private synchronized void release(String name, Opened opened) {
        if (--opened.users == 0) {
            byHandle.remove(name);
            context.status(Call.IPC_CLOSE, opened.base);
        }
    }
}
