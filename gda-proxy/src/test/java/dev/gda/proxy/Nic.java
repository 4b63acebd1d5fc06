package dev.gda.proxy;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.ServiceLoader;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/** Shared memory dressed up as a lesser NIC, whose queue pairs a test can hold back, count and reach directly. */
final class Nic {
    /** One of its queue pairs. */
    static final class Pair {
        final QueuePair real;
        final AtomicInteger inlinePosts = new AtomicInteger();
        volatile boolean full;
        volatile long completesUpTo = Long.MAX_VALUE;
        volatile Error crash;

        Pair(QueuePair real) {
            this.real = real;
        }
    }

    final List<Pair> pairs = new CopyOnWriteArrayList<>();
    final Device device;

    Nic(int inlineLimit, long largestMessage, Capabilities.Atomics atomics) {
        Device real = shm();
        Capabilities capabilities = Capabilities.of(inlineLimit, largestMessage, atomics);
        device = dress(Device.class, (method, arguments) -> switch (method.getName()) {
            case "capabilities" -> capabilities;
            case "createQueuePair" -> watch((QueuePair) method.invoke(real, arguments), capabilities);
            default -> method.invoke(real, arguments);
        });
    }

    Nic() {
        this(64, 1 << 20, Capabilities.Atomics.CPU);
    }

    static Device shm() {
        Provider provider = ServiceLoader.load(Provider.class).stream()
                .map(ServiceLoader.Provider::get)
                .filter(found -> found.name().equals("shm"))
                .findFirst()
                .orElseThrow();
        return provider.open(provider.devices(Settings.defaults()).getFirst(), Settings.defaults());
    }

    private QueuePair watch(QueuePair real, Capabilities capabilities) {
        Pair pair = new Pair(real);
        pairs.add(pair);
        return dress(QueuePair.class, (method, arguments) -> {
            String name = method.getName();
            if (name.equals("capabilities")) {
                return capabilities;
            } else if (name.equals("freeSlots") && pair.crash != null) {
                throw pair.crash;
            } else if (name.equals("freeSlots") && pair.full) {
                return 0;
            } else if (name.equals("hasCompleted") && (long) arguments[0] > pair.completesUpTo) {
                return false;
            } else if (name.equals("tryPutLongs")) {
                return 0;
            } else if (name.equals("putInline")) {
                pair.inlinePosts.incrementAndGet();
                require((int) arguments[4] <= capabilities.inlineLimit(), "over the inline limit");
            } else if (name.matches("put|get|tryPut|tryGet")) {
                require((long) arguments[4] <= capabilities.largestMessage(), "over the largest message");
            } else if (name.contains("tomic")) {
                require(capabilities.nativeAtomics(), "this NIC has no atomics");
            }
            return method.invoke(real, arguments);
        });
    }

    private static void require(boolean condition, String fault) {
        if (!condition) {
            throw new IllegalArgumentException(fault);
        }
    }

    private interface Calls {
        Object call(Method method, Object[] arguments) throws Exception;
    }

    private static <T> T dress(Class<T> type, Calls calls) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (_, method, arguments) -> {
                    try {
                        return calls.call(method, arguments);
                    } catch (InvocationTargetException e) {
                        throw e.getCause();
                    }
                }));
    }
}
