package dev.gda.testing;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/**
 * This JVM's class path as jars, in the layout of a distribution. Only classes in jars can be cached, which halves the
 * time that a JVM takes to start. It is kept under the checkout's {@code target}, for all JVMs with the same classes.
 */
public final class Installation {
    /** Whether this run starts enough JVMs to earn back the seconds that caching takes. */
    public static final boolean PAYS = System.getenv("CI") != null;

    private final Path root;
    private final Path home;

    /** Writes a file or a folder. */
    public interface Maker {
        void make(Path draft) throws IOException;
    }

    public Installation(Path root) {
        this.root = root;
        this.home = root.resolve("target/installed/" + Long.toHexString(stamp()));
    }

    /**
     * Returns a {@code gda} script. Where that {@link #PAYS} it is an installation's, which uses its jars and their
     * cache unless {@code GDA_CLASSPATH} is set. Elsewhere it is the checkout's.
     */
    public static Path command(Path root) {
        return PAYS ? new Installation(root).script() : root.resolve("gda");
    }

    /** Returns the jars, in the class path's order. */
    public List<String> jars() {
        Path lib = once("lib", draft -> {
            Files.createDirectories(draft);
            int index = 100;
            for (Path entry : classPath()) {
                String name = index++ + "-" + entry.getFileName();
                if (Files.isDirectory(entry)) {
                    tool("jar", "-c0f", draft.resolve(name + ".jar").toString(), "-C", entry.toString(), ".");
                } else {
                    Files.copy(entry, draft.resolve(name));
                }
            }
        });
        try (Stream<Path> files = Files.list(lib)) {
            return files.map(Path::toString)
                    .filter(name -> name.endsWith(".jar"))
                    .sorted()
                    .toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Path script() {
        var _ = jars();
        once("tools", draft -> copy("tools/find-jdk", draft));
        return once("bin", draft -> {
                    // The first command makes the cache, so it must not be one of a test's, with its limits.
                    String script = copy("gda", draft).toString();
                    String jdk = "JAVA_HOME=" + System.getProperty("java.home");
                    CCompiler.run(List.of("env", "-i", "PATH=" + System.getenv("PATH"), jdk, script, "classpath"));
                })
                .resolve("gda");
    }

    /** Returns a file or folder of the installation. The first JVM that asks makes it, while the others wait. */
    public Path once(String name, Maker maker) {
        Path made = home.resolve(name);
        synchronized (Installation.class) {
            try (FileChannel lock = FileChannel.open(
                    Files.createDirectories(home).resolve(name + ".lock"),
                    StandardOpenOption.CREATE,
                    StandardOpenOption.WRITE)) {
                var _ = lock.lock();
                if (!Files.exists(made)) {
                    Path draft =
                            home.resolve(name + "." + ProcessHandle.current().pid());
                    maker.make(draft);
                    Files.move(draft, made);
                }
                return made;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** Runs a tool of the JDK, which must succeed. */
    public static void tool(String name, String... arguments) {
        if (ToolProvider.findFirst(name).orElseThrow().run(System.out, System.err, arguments) != 0) {
            throw new AssertionError(name + " failed on " + List.of(arguments));
        }
    }

    private Path copy(String script, Path folder) throws IOException {
        Path source = root.resolve(script);
        Path copy = Files.createDirectories(folder).resolve(source.getFileName());
        return Files.copy(source, copy, StandardCopyOption.COPY_ATTRIBUTES);
    }

    private long stamp() {
        long stamp = Runtime.version().toString().hashCode();
        List<Path> scripts = List.of(root.resolve("gda"), root.resolve("tools/find-jdk"));
        for (Path entry : Stream.concat(scripts.stream(), classPath().stream()).toList()) {
            try (Stream<Path> files = Files.walk(entry)) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    stamp = 31 * stamp + file.hashCode() + file.toFile().lastModified();
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        return stamp;
    }

    private static List<Path> classPath() {
        return Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !entry.isEmpty())
                .map(Path::of)
                .filter(Files::exists)
                .toList();
    }
}
