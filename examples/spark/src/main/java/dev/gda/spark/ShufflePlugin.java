package dev.gda.spark;

import dev.gda.api.Access;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import java.io.Serializable;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.apache.spark.util.Utils;

/** For {@code spark.plugins}: gives each executor a node, and has the driver hand out the secret and the addresses. */
public final class ShufflePlugin implements SparkPlugin {
    private record Listening(String executor, InetSocketAddress address) implements Serializable {}

    /** What an executor has. */
    record Transport(Node node, MapOutputServer server, MapOutputClient client) {}

    private static volatile CompletableFuture<Transport> transport;

    /** For Spark. */
    public ShufflePlugin() {}

    /** Waits until the node listens, or throws why it cannot. Returns null on the driver. */
    static Transport transport() {
        return transport == null ? null : transport.join();
    }

    @Override
    public DriverPlugin driverPlugin() {
        Map<String, InetSocketAddress> addresses = new ConcurrentHashMap<>();
        return new DriverPlugin() {
            @Override
            public Map<String, String> init(SparkContext spark, PluginContext context) {
                for (String setting : List.of(
                        "spark.shuffle.service.enabled", "spark.network.crypto.enabled", "spark.ssl.rpc.enabled")) {
                    if (context.conf().getBoolean(setting, false)) {
                        throw new IllegalArgumentException("This plug-in fetches from executors, with no encryption."
                                + " Turn " + setting + " off, or use Spark's own shuffle.");
                    }
                }
                return Map.of("secret", UUID.randomUUID().toString());
            }

            @Override
            public Object receive(Object message) {
                if (message instanceof Listening(String executor, InetSocketAddress address)) {
                    addresses.put(executor, address);
                    return address;
                }
                return Objects.requireNonNull(addresses.get((String) message), "No node is known for that executor");
            }
        };
    }

    @Override
    public ExecutorPlugin executorPlugin() {
        return new ExecutorPlugin() {
            @Override
            public void init(PluginContext context, Map<String, String> fromDriver) {
                // Loading the library takes most of a second, in which the executor can take its first tasks.
                transport = CompletableFuture.supplyAsync(
                        () -> open(context, fromDriver.get("secret")), MapOutputServer.THREADS);
            }

            @Override
            public void shutdown() {
                var _ = transport.thenAccept(opened -> opened.node().close());
            }
        };
    }

    private static Transport open(PluginContext context, String secret) {
        Node node = Node.open(secret);
        MapOutputServer server = new MapOutputServer(node);
        InetSocketAddress address =
                node.listen(new InetSocketAddress(Utils.localHostName(), 0), peer -> peer.onRequest(server::locate));
        ask(context, new Listening(context.executorID(), address));
        // The first connection opens the device and loads the rest, which the first fetch should not wait for.
        var _ = node.connect(address).thenAccept(self -> {
            try (self;
                    LocalBuffer sample = node.allocate(1, Set.of(Access.READ))) {
                self.get(new byte[1], self.importBuffer(sample.descriptor()), 0).join();
            }
        });
        return new Transport(node, server, new MapOutputClient(node, executor -> ask(context, executor)));
    }

    private static InetSocketAddress ask(PluginContext driver, Object message) {
        try {
            return (InetSocketAddress) driver.ask(message);
        } catch (Exception e) {
            throw new IllegalStateException("The driver did not answer " + message, e);
        }
    }
}
