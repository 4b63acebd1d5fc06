package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.mux.Providers;
import dev.gda.shm.ShmProvider;
import dev.gda.testing.ChildJvm;
import dev.gda.verbs.VerbsProvider;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.Logger;

/** One jar made of several, where the last of the files with one name wins. */
class ShadedJarTest {
    @TempDir
    Path folder;

    @Test
    void lostProvidersAreNamedWithTheCureUntilTheFilesAreMerged() throws IOException, URISyntaxException {
        Path jar = folder.resolve("all.jar");
        try (FileSystem merged = FileSystems.newFileSystem(jar, Map.of("create", true))) {
            for (Class<?> type :
                    List.of(Logger.class, Settings.class, Providers.class, ShmProvider.class, VerbsProvider.class)) {
                copy(type, "", merged);
            }
            copy(Main.class, Main.class.getName().replace('.', '/'), merged);
        }
        assertThat(run(jar).lines().filter(line -> line.matches("(probe|auto|named): .*lost providers.*")))
                .hasSize(3)
                .allSatisfy(line -> assertThat(line)
                        .contains("[" + ShmProvider.class.getName() + "]", "ServicesResourceTransformer"));

        try (FileSystem merged = FileSystems.newFileSystem(jar)) {
            Files.write(
                    merged.getPath("META-INF/services", Provider.class.getName()),
                    List.of(ShmProvider.class.getName(), VerbsProvider.class.getName()));
        }
        assertThat(run(jar)).contains("named: opened").doesNotContain("lost providers");
    }

    static final class Main {
        public static void main(String[] arguments) {
            Providers providers = Providers.load();
            providers.probe(Settings.defaults()).forEach(found -> IO.println("probe: " + found.problem()));
            for (String choice : List.of("auto", "shm")) {
                String label = choice.equals("auto") ? "auto: " : "named: ";
                try {
                    providers.open(Settings.builder().provider(choice).build()).close();
                    IO.println(label + "opened");
                } catch (RuntimeException e) {
                    IO.println(label + e.getMessage());
                }
            }
        }
    }

    /** The verbs provider lacks gda-rdmacore here, so it works on no host. */
    private static String run(Path jar) {
        List<String> arguments = Stream.concat(
                        ChildJvm.LIGHT.stream(), Stream.of("-cp", jar.toString(), Main.class.getName()))
                .toList();
        try (ChildJvm child = new ChildJvm(arguments, Map.of())) {
            return child.awaitSuccess();
        }
    }

    /** Copies the files that start with {@code prefix} from the folder or jar that holds {@code type}. */
    private static void copy(Class<?> type, String prefix, FileSystem merged) throws IOException, URISyntaxException {
        Path place =
                Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
        try (FileSystem jar = Files.isDirectory(place) ? null : FileSystems.newFileSystem(place)) {
            Path root = jar == null ? place : jar.getPath("/");
            try (Stream<Path> files = Files.walk(root)) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    Path target = merged.getPath("/", root.relativize(file).toString());
                    if (target.toString().startsWith("/" + prefix)) {
                        Files.createDirectories(target.getParent());
                        Files.copy(file, target, StandardCopyOption.REPLACE_EXISTING);
                    }
                }
            }
        }
    }
}
