package dev.gda.cli.run;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Class paths, as the {@code java} command reads them. */
public final class ClassPaths {
    private ClassPaths() {}

    /** Returns the class path of the library, its providers and this command. */
    public static String library() {
        return System.getProperty("java.class.path");
    }

    /** Puts the library first, because the AOT cache is valid only for a class path that begins with it. */
    static String withLibrary(String classPath) {
        return classPath.isEmpty() ? library() : library() + File.pathSeparator + classPath;
    }

    /** Returns the entries, with {@code folder/*} replaced by the folder's jars. */
    public static List<Path> entries(String classPath) throws IOException {
        List<Path> entries = new ArrayList<>();
        for (String entry : classPath.split(File.pathSeparator, -1)) {
            Path path = Path.of(entry).toAbsolutePath();
            Path folder = path.getParent();
            if (folder == null || !path.endsWith("*") || !Files.isDirectory(folder)) {
                entries.add(path);
                continue;
            }
            try (Stream<Path> files = Files.list(folder)) {
                files.filter(file -> file.toString().endsWith(".jar")).sorted().forEach(entries::add);
            }
        }
        return entries;
    }
}
