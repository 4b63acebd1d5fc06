package dev.gda.cli.run;

import dev.gda.api.GdaException;
import java.lang.module.ModuleFinder;
import java.util.List;

/** The JDK that runs the command and its ranks. One that jlink made may lack modules. */
public final class Jdk {
    private static final String VECTOR_MODULE = "jdk.incubator.vector";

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

    /** Returns the flag that turns the vector API on, if there is one. Reductions are slower without. */
    static List<String> vectorFlags() {
        return ModuleFinder.ofSystem().find(VECTOR_MODULE).isPresent()
                ? List.of("--add-modules=" + VECTOR_MODULE)
                : List.of();
    }
}
