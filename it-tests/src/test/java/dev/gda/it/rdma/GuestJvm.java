package dev.gda.it.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.shmem.Shmem;
import dev.gda.tck.ProviderContract;
import dev.gda.testing.ChildJvm;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.spi.ToolProvider;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;

/**
 * Does on the host what would be slow in the guest: compiles the examples, and loads and links classes into an
 * ahead-of-time cache.
 *
 * @param classPath jars only, as the cache demands
 * @param options for every JVM in the guest
 */
record GuestJvm(String classPath, String options) {
    // Cached machine code would be for the host's processor.
    private static final List<String> CLASSES_ONLY =
            List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:-AOTAdapterCaching");

    // The emulator translates each piece of new machine code again, which a short-lived JVM does not earn back.
    private static final String LATE_JIT = "-XX:CompileThresholdScaling=5";

    /** For {@code tools/soak}: takes the checkout and a folder, and prints the class path and then the options. */
    public static void main(String[] arguments) throws IOException {
        GuestJvm jvm = prepare(Path.of(arguments[0]), Files.createDirectories(Path.of(arguments[1])));
        System.out.println(jvm.classPath);
        System.out.println(jvm.options);
    }

    static GuestJvm prepare(Path root, Path folder) {
        String own = System.getProperty("java.class.path");
        String examples = folder.resolve("examples").toString();
        run(
                "javac",
                "-cp",
                own,
                "-d",
                examples,
                root.resolve("examples/Sort.java").toString(),
                root.resolve("examples/GinAllToAll.java").toString());

        List<String> jars = new ArrayList<>();
        for (String entry : (own + File.pathSeparator + examples).split(File.pathSeparator)) {
            if (Files.isDirectory(Path.of(entry))) {
                jars.add(folder.resolve(jars.size() + ".jar").toString());
                run("jar", "-c0f", jars.getLast(), "-C", entry, ".");
            } else if (Files.exists(Path.of(entry))) {
                jars.add(entry);
            }
        }
        String classPath = String.join(File.pathSeparator, jars);

        Path cache = folder.resolve("classes.aot");
        List<String> training = new ArrayList<>(ChildJvm.LIGHT);
        training.addAll(CLASSES_ONLY);
        training.addAll(List.of("-XX:AOTCacheOutput=" + cache, "-Xmx1g", "-cp", classPath));
        training.addAll(
                List.of("-Dgda.guest.outcomes=/dev/null", GuestMain.class.getName(), Rehearsal.class.getName()));
        try (ChildJvm rehearsal = new ChildJvm(training, Map.of())) {
            rehearsal.awaitSuccess();
        }
        return new GuestJvm(
                classPath, String.join(" ", CLASSES_ONLY) + " " + LATE_JIT + " '-XX:AOTCache=" + cache + "'");
    }

    private static void run(String tool, String... arguments) {
        assertThat(ToolProvider.findFirst(tool).orElseThrow().run(System.out, System.err, arguments))
                .as("the status of " + tool)
                .isZero();
    }

    /** Uses much of the same code as the guest's cases, on shared memory. Its results do not count. */
    static class Rehearsal extends ProviderContract {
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

        @Test
        void aJob() {
            Shmem.launch(4, settings().proxy(true).build(), JobsInGuest::collectives);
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
                // It needs a module that the guest lacks too.
            }
        }
    }
}
