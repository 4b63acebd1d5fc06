package dev.gda.it.rdma;

import dev.gda.it.jvm.ClassCache;
import dev.gda.testing.Installation;
import java.io.File;
import java.nio.file.Path;

/**
 * Does on the host what would be slow in the guest: compiles the examples, and loads and links classes into a cache.
 *
 * @param options for every JVM in the guest
 */
record GuestJvm(String classPath, String options) {
    // The emulator translates each piece of new machine code again, which a short-lived JVM does not earn back.
    private static final String LATE_JIT = "-XX:CompileThresholdScaling=5";

    /** For {@code tools/soak}: takes the checkout and a folder, and prints the class path and then the options. */
    public static void main(String[] arguments) {
        GuestJvm jvm = prepare(Path.of(arguments[0]), Path.of(arguments[1]));
        System.out.println(jvm.classPath);
        System.out.println(jvm.options);
    }

    static GuestJvm prepare(Path root, Path folder) {
        ClassCache cache = ClassCache.of(new Installation(root));
        String examples = folder.resolve("examples").toString();
        Installation.tool(
                "javac",
                "-cp",
                cache.classPath(),
                "-d",
                examples,
                root.resolve("examples/Sort.java").toString(),
                root.resolve("examples/GinAllToAll.java").toString());
        return new GuestJvm(
                cache.classPath() + File.pathSeparator + examples,
                String.join(" ", ClassCache.CLASSES_ONLY) + " " + LATE_JIT + " '-XX:AOTCache=" + cache.file() + "'");
    }
}
