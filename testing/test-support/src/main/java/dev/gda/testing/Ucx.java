package dev.gda.testing;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Assumptions;

/** The two UCX installations that tests run on: the system's, and a second one that {@code GDA_TEST_UCX} names. */
public final class Ucx {
    private Ucx() {}

    public static void require() {
        Prerequisites.require(
                CCompiler.run(List.of("/sbin/ldconfig", "-p")).contains("libucp.so.0"),
                "UCX is not installed (Debian package: libucx0)");
    }

    /** Returns the second installation's prefix. CI has one only where it has micromamba, so it too may skip. */
    public static Path secondPrefix() {
        String prefix = System.getenv("GDA_TEST_UCX");
        Assumptions.assumeTrue(prefix != null, "GDA_TEST_UCX does not name a second UCX, such as conda-forge's");
        if (!Files.isDirectory(Path.of(prefix, "lib"))) {
            throw new AssertionError("GDA_TEST_UCX is " + prefix + ", which has no lib folder");
        }
        return Path.of(prefix);
    }

    /** Returns the value for {@code GDA_UCX_LIBRARY} that picks the second installation. */
    public static String secondLibrary() {
        return secondPrefix().resolve("lib/libucp.so.0").toString();
    }

    /** Returns the value for {@code GDA_UCX_LIBRARY} that picks the "system" or the "second" installation. */
    public static String library(String which) {
        return which.equals("second") ? secondLibrary() : "libucp.so.0";
    }
}
