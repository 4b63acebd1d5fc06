package dev.gda.it.jvm;

import dev.gda.testing.ChildJvm;
import dev.gda.testing.Installation;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestPlan;

/**
 * An ahead-of-time cache of the tests' classes, loaded and linked.
 *
 * @param classPath what the class path of a JVM that uses it must begin with
 */
public record ClassCache(String classPath, Path file) {
    /** Cached machine code would be for the host's processor, which an emulated guest does not have. */
    public static final List<String> CLASSES_ONLY = List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:-AOTAdapterCaching");

    public static ClassCache of(Installation installation) {
        String classPath = String.join(File.pathSeparator, installation.jars());
        return new ClassCache(classPath, installation.once("classes.aot", draft -> {
            List<String> training = new ArrayList<>(ChildJvm.LIGHT);
            training.addAll(CLASSES_ONLY);
            training.addAll(List.of("-XX:AOTCacheOutput=" + draft, "-Xmx1g"));
            training.addAll(List.of("-cp", classPath, Rehearsal.class.getName()));
            try (ChildJvm rehearsal = new ChildJvm(training, Map.of())) {
                rehearsal.awaitSuccess();
            }
        }));
    }

    /** Gives the cache to every {@link ChildJvm}, where that pays. JUnit finds this as a service. */
    public static final class ForChildren implements TestExecutionListener {
        @Override
        public void testPlanExecutionStarted(TestPlan plan) {
            String root = System.getProperty("gda.test.root");
            if (Installation.PAYS && root != null && System.getProperty(ChildJvm.CLASSES) == null) {
                Installation installation = new Installation(Path.of(root));
                ClassCache cache = of(installation);
                // A JVM whose flags do not suit the cache does without it, and must not say so in its output.
                String flags =
                        "\"-XX:AOTCache=%s\" -Xlog:cds*=off,aot*=off -cp \"%s\"".formatted(cache.file, cache.classPath);
                Path file = installation.once("flags", draft -> Files.writeString(draft, flags));
                System.setProperty(ChildJvm.CLASSES, file.toString());
            }
        }
    }
}
