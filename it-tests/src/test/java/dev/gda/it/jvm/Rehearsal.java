package dev.gda.it.jvm;

import dev.gda.api.Settings;
import dev.gda.ep.EpConfig;
import dev.gda.ep.EpMode;
import dev.gda.ep.ExpertParallel;
import dev.gda.gin.Gin;
import dev.gda.job.Job;
import dev.gda.server.Connection;
import dev.gda.server.Node;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.tck.ProviderContract;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Uses much of the code that the tests' other JVMs use, for the {@link ClassCache}. Its results do not count. */
class Rehearsal extends ProviderContract {
    public static void main(String[] arguments) {
        LauncherFactory.create()
                .execute(LauncherDiscoveryRequestBuilder.request()
                        .selectors(DiscoverySelectors.selectClass(Rehearsal.class))
                        .configurationParameter("junit.jupiter.execution.timeout.default", "20s")
                        .build());
        System.exit(0);
    }

    @Override
    protected Settings.Builder settings() {
        return Settings.builder().provider("shm");
    }

    @Override
    protected double scale() {
        return 0.01;
    }

    @Override
    protected boolean sampleOnly() {
        return true;
    }

    @ParameterizedTest
    @CsvSource({"shm, true", "sim-mlx5, false", "ucx, false"})
    void aJob(String provider, boolean proxy) {
        Settings settings = settings().provider(provider).proxy(proxy).build();
        EpConfig experts = EpConfig.builder(EpMode.THROUGHPUT)
                .experts(2)
                .topK(1)
                .hidden(128)
                .maxTokens(1)
                .build();
        Job.launch(2, settings, job -> {
            Shmem.run(job, shmem -> {
                MemorySegment word = shmem.malloc(Long.BYTES);
                shmem.putLong(word, 0, shmem.atomicFetchAddLong(word, 0, 1, 0), 1);
                shmem.world().allReduce(word, word, DataType.LONG, ReduceOp.SUM);
            });
            try (Gin gin = Gin.open(job.world())) {
                gin.createContext().barrier();
            }
            ExpertParallel.open(job.world(), experts).close();
        });
    }

    @Test
    void aConnection() {
        String secret = "a secret for this test only";
        try (Node server = Node.open(secret, settings().build());
                Node client = Node.open(secret, settings().build())) {
            var loopback = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
            Connection connection = client.connect(server.listen(loopback, peer -> peer.send(new byte[1])))
                    .join();
            connection.receive().join();
        }
    }

    @Test
    void allOurClasses() throws IOException {
        for (String jar : System.getProperty("java.class.path").split(File.pathSeparator)) {
            try (ZipFile zip = new ZipFile(jar)) {
                zip.stream()
                        .map(entry -> entry.getName().replace('/', '.'))
                        .filter(name -> name.startsWith("dev.gda.") && name.endsWith(".class"))
                        .forEach(name -> load(name.substring(0, name.lastIndexOf('.'))));
            }
        }
    }

    private static void load(String name) {
        try {
            Class.forName(name, false, Rehearsal.class.getClassLoader());
        } catch (ClassNotFoundException | NoClassDefFoundError optional) {
            // It needs a module that the JVMs with the cache lack too.
        }
    }
}
