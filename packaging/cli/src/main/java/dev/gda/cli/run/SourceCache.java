package dev.gda.cli.run;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileVisitOption;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Compiled source files, found by their content. {@code KEY.sources} lists the other source files that a program uses,
 * and the jar's name covers their content too. Files appear by renaming, so launchers can share the folder.
 */
public final class SourceCache {
    static final Setting<String> FOLDER = Setting.text("cache", "");
    private static final Duration KEEP_UNUSED = Duration.ofDays(30);
    private static final int DEEPEST_PACKAGE = 32;

    private final Path folder;

    SourceCache(Path folder) {
        this.folder = folder;
    }

    public static SourceCache of(Settings settings) {
        return new SourceCache(root(settings).resolve("programs"));
    }

    /** Returns the folder of all that the command keeps. */
    public static Path root(Settings settings) {
        String chosen = settings.get(FOLDER);
        String caches = settings.environment().getOrDefault("XDG_CACHE_HOME", "");
        String home = settings.environment().getOrDefault("HOME", System.getProperty("user.home"));
        Path standard = caches.isEmpty() ? Path.of(home, ".cache", "gda") : Path.of(caches, "gda");
        return chosen.isEmpty() ? standard : Path.of(chosen);
    }

    /** Returns a runnable jar of the source file, compiled against the library and {@code libraries}. */
    public Path jarOf(Path source, String libraries) throws IOException {
        Program.requireFile(source);
        Path file = source.toRealPath();
        byte[] content = Files.readAllBytes(file);
        List<Path> classPath = ClassPaths.entries(ClassPaths.withLibrary(libraries));
        String key = keyOf(file, content, classPath);
        Path cached = find(key, file);
        if (cached != null) {
            return cached;
        }
        FileTime started = FileTime.from(Instant.now());
        SourceCompiler.Result compiled = SourceCompiler.compile(file, content, classPath);
        try {
            Path stored = store(key, file, compiled, started);
            return stored == null ? temporary(compiled.jar()) : stored;
        } catch (IOException readOnly) {
            return temporary(compiled.jar());
        }
    }

    private @Nullable Path find(String key, Path file) {
        try {
            Path list = folder.resolve(key + ".sources");
            Path jar = jarPath(key, file, Files.readAllLines(list));
            new JarFile(jar.toFile()).close();
            Files.setLastModifiedTime(list, FileTime.from(Instant.now()));
            // The JVM tells open jars apart by their time, so a jar's use is recorded on its list alone.
            return jar;
        } catch (IOException absentOrDamaged) {
            return null;
        }
    }

    /** Returns null if a source file was edited meanwhile, since the jar may then not match its content. */
    private @Nullable Path store(String key, Path file, SourceCompiler.Result compiled, FileTime started)
            throws IOException {
        List<String> others = compiled.otherSources().stream()
                .map(other -> file.resolveSibling("").relativize(other).toString())
                .toList();
        Path jar = jarPath(key, file, others);
        for (Path other : compiled.otherSources()) {
            if (Files.getLastModifiedTime(other).compareTo(started) > 0) {
                return null;
            }
        }
        Files.createDirectories(folder);
        removeUnused();
        write(folder.resolve(key + ".sources"), String.join("\n", others).getBytes(StandardCharsets.UTF_8));
        write(jar, compiled.jar());
        return jar;
    }

    private Path jarPath(String key, Path file, List<String> others) throws IOException {
        MessageDigest digest = newDigest();
        for (String other : others) {
            add(digest, other);
            digest.update(Files.readAllBytes(file.resolveSibling(other)));
        }
        return folder.resolve(key + "." + hex(digest) + ".jar");
    }

    private void write(Path target, byte[] bytes) throws IOException {
        Path partial = Files.createTempFile(folder, "partial", ".tmp");
        Files.move(Files.write(partial, bytes), target, StandardCopyOption.ATOMIC_MOVE);
    }

    private void removeUnused() throws IOException {
        long oldest = Instant.now().minus(KEEP_UNUSED).toEpochMilli();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.toList()) {
                String name = String.valueOf(file.getFileName());
                Path list = folder.resolve(name.replaceFirst("\\..*", ".sources"));
                if (name.matches("(\\p{XDigit}{32}\\.|partial).*")
                        && Math.max(file.toFile().lastModified(), list.toFile().lastModified()) < oldest) {
                    Files.deleteIfExists(file);
                }
            }
        }
    }

    private static Path temporary(byte[] jar) throws IOException {
        Path file = Files.createTempFile("gda-program", ".jar");
        file.toFile().deleteOnExit();
        return Files.write(file, jar);
    }

    /** Covers the class path too, because constants and the choice among overloads are compiled in. */
    private static String keyOf(Path file, byte[] content, List<Path> classPath) throws IOException {
        MessageDigest digest = newDigest();
        add(digest, Runtime.version() + " " + file.getFileName() + " " + content.length);
        digest.update(content);
        for (Path entry : classPath) {
            Files.walkFileTree(entry, Set.of(FileVisitOption.FOLLOW_LINKS), DEEPEST_PACKAGE, new SimpleFileVisitor<>() {
                @Override
                public FileVisitResult visitFile(Path found, BasicFileAttributes attributes) {
                    if (found.equals(entry) || found.toString().endsWith(".class")) {
                        long time = attributes.lastModifiedTime().toMillis();
                        add(digest, found + " " + attributes.size() + " " + time);
                    }
                    return FileVisitResult.CONTINUE;
                }

                @Override
                public FileVisitResult visitFileFailed(Path found, IOException unreadable) {
                    return FileVisitResult.CONTINUE;
                }
            });
        }
        return hex(digest);
    }

    private static void add(MessageDigest digest, String text) {
        digest.update((text + "\0").getBytes(StandardCharsets.UTF_8));
    }

    private static String hex(MessageDigest digest) {
        return HexFormat.of().formatHex(digest.digest(), 0, 16);
    }

    private static MessageDigest newDigest() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError(impossible);
        }
    }
}
