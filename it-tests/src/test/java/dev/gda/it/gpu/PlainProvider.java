package dev.gda.it.gpu;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.ServiceLoader;

/** Shared memory behind devices and queue pairs that extend no class of the library, and override no default method. */
public final class PlainProvider implements Provider {

    @Override
    public String name() {
        return "plain";
    }

    @Override
    public int priority() {
        return ONLY_BY_NAME;
    }

    @Override
    public boolean crossesHosts() {
        return false;
    }

    @Override
    public List<String> devices(Settings settings) {
        return shm().devices(settings);
    }

    @Override
    public Device open(String device, Settings settings) {
        return plain(Device.class, shm().open(device, settings));
    }

    private static Provider shm() {
        return ServiceLoader.load(Provider.class).stream()
                .map(ServiceLoader.Provider::get)
                .filter(provider -> provider.name().equals("shm"))
                .findFirst()
                .orElseThrow();
    }

    private static <T> T plain(Class<T> type, T real) {
        InvocationHandler calls = (self, method, arguments) -> {
            try {
                return method.isDefault()
                        ? InvocationHandler.invokeDefault(self, method, arguments)
                        : switch (method.getName()) {
                            case "provider" -> "plain";
                            case "equals" -> self == arguments[0];
                            case "capabilities" ->
                                Capabilities.of(32, 1 << 20, Capabilities.Atomics.CPU)
                                        .withGpuMemory(true);
                            case "createQueuePair" ->
                                plain(QueuePair.class, (QueuePair) method.invoke(real, arguments));
                            default -> method.invoke(real, arguments);
                        };
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        };
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, calls));
    }
}
