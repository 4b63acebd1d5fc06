package dev.gda.cli.run;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SourceCacheTest {
    private static final String MAIN = "void main() {}";

    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "A.java,     " + MAIN + ", A",
        "A.java,     record R() {} public class B { " + MAIN + " }, B",
        "A.java,     package x.y; class A { " + MAIN + " }, x.y.A",
        "x/y/A.java, package x.y; class A extends z.Base {}, x.y.A",
        "A.java,     class A { " + MAIN + " Object o = jdk.incubator.vector.FloatVector.SPECIES_64; }, A"
    })
    void findsTheMainClassAsJavaDoes(String name, String text, String mainClass) throws IOException {
        write("z/Base.java", "package z; public class Base { public " + MAIN + " }");
        assertThat(Program.ofJar(cache().jarOf(write(name, text), ""), "").mainClass())
                .isEqualTo(mainClass);
    }

    @Test
    void aChangedLibraryIsCompiledAgainst() throws IOException {
        Path source = write("A.java", MAIN);
        Path library = Files.copy(cache().jarOf(source, ""), write("lib/x", "").resolveSibling("a.jar"));
        Path first = cache().jarOf(source, folder + "/lib/*");
        assertThat(cache().jarOf(source, folder + "/lib/*")).isEqualTo(first);
        Files.setLastModifiedTime(library, FileTime.fromMillis(0));
        assertThat(cache().jarOf(source, folder + "/lib/*")).isNotEqualTo(first);
    }

    @Test
    void aDamagedEntryIsMadeAgainAndAnUnusedOneRemoved() throws IOException {
        Path old = cache().jarOf(write("Old.java", MAIN), "");
        Path foreign = write("cache/notes.txt", "");
        for (Path file : List.of(old, foreign, Path.of(old.toString().replaceFirst("\\.\\w+\\.jar$", ".sources")))) {
            Files.setLastModifiedTime(file, FileTime.fromMillis(0));
        }
        Path source = write("A.java", MAIN);
        Files.writeString(cache().jarOf(source, ""), "junk");
        assertThat(Program.ofJar(cache().jarOf(source, ""), "").mainClass()).isEqualTo("A");
        assertThat(old).doesNotExist();
        assertThat(foreign).exists();
    }

    @Test
    void worksWithoutAWritableFolder() throws IOException {
        Path jar = new SourceCache(write("a file", "").resolve("cache")).jarOf(write("A.java", MAIN), "");
        assertThat(Program.ofJar(jar, "").mainClass()).isEqualTo("A");
    }

    @Test
    void aFileThatIsNoJarIsRefused() {
        assertThatThrownBy(() -> Program.ofJar(write("a.jar", "junk"), "")).hasMessageContaining("is not a jar");
    }

    private SourceCache cache() {
        return new SourceCache(folder.resolve("cache"));
    }

    private Path write(String name, String text) throws IOException {
        Files.createDirectories(folder.resolve(name).getParent());
        return Files.writeString(folder.resolve(name), text);
    }
}
