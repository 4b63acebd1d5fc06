package dev.gda.cli.run;

import dev.gda.api.GdaException;
import dev.gda.api.os.VectorModule;
import java.lang.module.ModuleFinder;
import java.util.List;
import java.util.stream.Stream;

/** The JDK that runs the command and its ranks. One that jlink made may lack modules. */
public final class Jdk {
    /** The {@code gda} script sets this to the AOT cache that it has made. */
    private static final String CACHE_PROPERTY = "gda.cli.cache";

    private static final String MODULE_LOADER = "jdk.internal.module";

    private Jdk() {}

    /** Throws, with the cure, unless the JDK has these modules. */
    public static void require(String purpose, String... modules) {
        for (String module : modules) {
            if (ModuleLayer.boot().findModule(module).isEmpty()) {
                throw new GdaException(purpose + " needs the module " + module + ", which the Java in "
                        + System.getProperty("java.home")
                        + " lacks. Set JAVA_HOME to a whole JDK, or add the module to the image.");
            }
        }
    }

    /** Returns a rank's flags for the AOT cache if there is one and its other flags allow it, and else for the Vector API. */
    static List<String> startFlags(List<String> otherFlags) {
        String cache = System.getProperty(CACHE_PROPERTY);
        return cache == null || !otherFlags.stream().allMatch(Jdk::allowsCache)
                ? vectorFlags()
                : List.of(
                        "-XX:AOTCache=" + cache,
                        "-Xlog:cds*=off,aot*=off",
                        "--add-exports=java.base/" + MODULE_LOADER + "=ALL-UNNAMED");
    }

    /**
     * A JVM that starts with an incubator module refuses its AOT cache. So a rank that has a cache adds the Vector API
     * afterwards, in the way that the JVM adds the modules of an agent that attaches.
     */
    static void addVectorModule() throws ReflectiveOperationException {
        if (Object.class.getModule().isExported(MODULE_LOADER, Jdk.class.getModule()) && hasVectors()) {
            Class.forName(MODULE_LOADER + ".Modules")
                    .getMethod("loadModule", String.class)
                    .invoke(null, VectorModule.NAME);
        }
    }

    /** Returns the flag that turns the vector API on, if there is one. Reductions are slower without. */
    static List<String> vectorFlags() {
        return hasVectors() ? List.of("--add-modules=" + VectorModule.NAME) : List.of();
    }

    /** With other module flags the JVM would ignore the cache, and with an archive of the user's it would not start. */
    private static boolean allowsCache(String flag) {
        return flag.startsWith("-XX:")
                ? Stream.of("Shared", "Archive", "AOT", "OptionsFile", "ZGC").noneMatch(flag::contains)
                : Stream.of("-D", "-Xm", "-Xss", "-Xlog", "-ea", "-da").anyMatch(flag::startsWith);
    }

    private static boolean hasVectors() {
        return ModuleFinder.ofSystem().find(VectorModule.NAME).isPresent();
    }
}
