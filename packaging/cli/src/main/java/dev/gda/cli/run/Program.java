package dev.gda.cli.run;

import dev.gda.api.Settings;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.zip.ZipException;

/** What every rank runs. The class path is the program's own, without the library. */
public record Program(String mainClass, String classPath, List<String> jvmFlags, List<String> arguments) {
    public static Program ofClass(String mainClass, String classPath) {
        return new Program(mainClass, classPath, List.of(), List.of());
    }

    /** Reads the manifest as {@code java -jar} does. */
    public static Program ofJar(Path jar, String libraries) throws IOException {
        requireFile(jar);
        Attributes attributes;
        try (JarFile file = new JarFile(jar.toFile())) {
            Manifest manifest = file.getManifest();
            attributes = manifest == null ? new Attributes() : manifest.getMainAttributes();
        } catch (ZipException e) {
            throw new IllegalArgumentException(jar + " is not a jar: " + e.getMessage() + ".", e);
        }
        String mainClass = attributes.getValue(Attributes.Name.MAIN_CLASS);
        if (mainClass == null) {
            throw new IllegalArgumentException(
                    jar + " has no Main-Class in its manifest. Name the class: -cp " + jar + " Main.");
        }
        List<String> flags = new ArrayList<>();
        for (String name : List.of("Add-Exports", "Add-Opens")) {
            String packages = attributes.getValue(name);
            if (packages != null && !packages.isBlank()) {
                for (String one : packages.strip().split(" +", -1)) {
                    flags.add("--" + name.toLowerCase(Locale.ROOT) + "=" + one + "=ALL-UNNAMED");
                }
            }
        }
        String classPath = libraries.isEmpty() ? jar.toString() : jar + File.pathSeparator + libraries;
        return new Program(mainClass.strip(), classPath, flags, List.of());
    }

    /** Returns this program with JVM flags that those which it has, and later ones, override. */
    public Program withDefaults(List<String> defaults) {
        return new Program(mainClass, classPath, defaults, arguments).with(jvmFlags, arguments);
    }

    /** Returns this program with more JVM flags, and these arguments. */
    public Program with(List<String> moreFlags, List<String> newArguments) {
        List<String> flags = new ArrayList<>(jvmFlags);
        flags.addAll(moreFlags);
        return new Program(mainClass, classPath, flags, List.copyOf(newArguments));
    }

    static void requireFile(Path file) {
        if (!Files.isRegularFile(file)) {
            throw new IllegalArgumentException("There is no file " + file.toAbsolutePath() + ".");
        }
    }

    /** Returns the command of a JVM that runs the program, and that dies with the thread that starts it. */
    public List<String> command(Settings settings) {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                // A killed JVM would leave its statistics file behind.
                "-XX:+PerfDisableSharedMem",
                settings.get(LogLevel.SETTING).jvmFlag()));
        command.addAll(Jdk.startFlags(jvmFlags));
        command.addAll(jvmFlags);
        command.addAll(List.of("-cp", ClassPaths.withLibrary(classPath), RankMain.class.getName()));
        command.addAll(List.of(Long.toString(ProcessHandle.current().pid()), mainClass));
        command.addAll(arguments);
        return command;
    }
}
