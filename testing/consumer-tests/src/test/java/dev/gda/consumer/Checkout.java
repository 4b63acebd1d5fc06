package dev.gda.consumer;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What this source tree publishes. */
final class Checkout {
    static final Path ROOT = Path.of(System.getProperty("gda.test.root"));
    static final String CLASS_PATH = System.getProperty("java.class.path");

    private Checkout() {}

    /** Returns the Maven modules that a release uploads. */
    static List<String> published() {
        return elements("pom.xml", "module").stream()
                .filter(module ->
                        elements(module + "/pom.xml", "maven.deploy.skip").isEmpty())
                .toList();
    }

    static String artifactOf(String module) {
        return elements(module + "/pom.xml", "artifactId").stream()
                .filter(artifact -> !artifact.equals("gda-parent"))
                .findFirst()
                .orElseThrow();
    }

    /** Returns the README, the changelog and the pages of docs/. */
    static List<Path> manual() throws IOException {
        try (Stream<Path> docs = Files.walk(ROOT.resolve("docs"))) {
            return Stream.concat(Stream.of(ROOT.resolve("README.md"), ROOT.resolve("CHANGELOG.md")), docs.sorted())
                    .filter(file -> file.toString().endsWith(".md"))
                    .toList();
        }
    }

    /** Returns the entries of the class path that are Java modules. */
    static List<Path> modulePath() {
        return Stream.of(CLASS_PATH.split(File.pathSeparator))
                .map(Path::of)
                .filter(entry -> ModuleFinder.of(entry).findAll().stream()
                        .anyMatch(module -> !module.descriptor().isAutomatic()))
                .toList();
    }

    static List<ModuleReference> ownModules() {
        return ModuleFinder.of(modulePath().toArray(Path[]::new)).findAll().stream()
                .filter(module -> module.descriptor().name().startsWith("dev.gda."))
                .toList();
    }

    /** Returns the packages that are exported to everyone. */
    static List<String> exportedPackages() {
        return ownModules().stream()
                .flatMap(module -> module.descriptor().exports().stream())
                .filter(export -> !export.isQualified())
                .map(ModuleDescriptor.Exports::source)
                .sorted()
                .toList();
    }

    /** Returns the text of each plain element of this name in an XML file. */
    static List<String> elements(String file, String name) {
        return Pattern.compile("<" + name + ">([^<]*)</")
                .matcher(read(ROOT.resolve(file)))
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    static String read(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
