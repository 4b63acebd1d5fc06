package dev.gda.spark;

import dev.gda.testing.ChildJvm;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkConf;
import org.apache.spark.TestUtils$;
import org.apache.spark.launcher.JavaModuleOptions;
import org.apache.spark.sql.SparkSession;

/** A real Spark with two executor JVMs, all on loopback. */
final class LocalCluster {
    private static final String JVM = "--enable-native-access=ALL-UNNAMED -XX:+UseSerialGC -XX:-UsePerfData";

    private LocalCluster() {}

    /** Starts a driver, whose {@code main} calls {@link #open}. Spark starts the executors from {@code home}. */
    static ChildJvm startDriver(Path home, String provider, String executorFlags, Class<?> main, String... arguments)
            throws IOException {
        Files.createDirectories(home.resolve("jars"));
        Files.writeString(home.resolve("RELEASE"), "");
        List<String> flags = new ArrayList<>(List.of(JavaModuleOptions.defaultModuleOptionArray()));
        flags.add("-Dspark.executor.extraJavaOptions=" + JVM + " -Dgda.provider=" + provider + " " + executorFlags);
        flags.add("-Dspark.local.dir=" + home.resolve("local"));
        flags.add("-Dspark.sql.warehouse.dir=" + home.resolve("warehouse"));
        Map<String, String> environment =
                Map.of("SPARK_HOME", home.toString(), "SPARK_SCALA_VERSION", "2.13", "SPARK_LOCAL_IP", "127.0.0.1");
        return ChildJvm.start(flags, environment, main.getName(), arguments);
    }

    static SparkSession open(boolean withPlugin, Map<String, String> more) throws TimeoutException {
        List<String> classPath = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
            classPath.add(Path.of(entry).toAbsolutePath().toString());
        }
        SparkConf conf = new SparkConf()
                .setMaster("local-cluster[2,1,1024]")
                .setAppName("gda")
                .set("spark.executor.extraClassPath", String.join(File.pathSeparator, classPath))
                .set("spark.driver.host", "127.0.0.1")
                .set("spark.ui.enabled", "false")
                // Or executors on one host would read each other's files, with no transport at all.
                .set("spark.shuffle.readHostLocalDisk", "false");
        if (withPlugin) {
            conf.set("spark.plugins", ShufflePlugin.class.getName())
                    .set("spark.shuffle.manager", NodeShuffleManager.class.getName());
        }
        more.forEach(conf::set);
        SparkSession spark = SparkSession.builder().config(conf).getOrCreate();
        awaitExecutors(spark);
        return spark;
    }

    /** A barrier stage shows that both take tasks. */
    static void awaitExecutors(SparkSession spark) throws TimeoutException {
        TestUtils$.MODULE$.waitUntilExecutorsUp(spark.sparkContext(), 2, 120_000);
        Jobs.onEachExecutor(spark, () -> 0);
    }
}
