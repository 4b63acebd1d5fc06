package dev.gda.consumer;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.source.util.JavacTask;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/**
 * Compiles the manual's Java. {@link ProjectsIT} compiles its Kotlin, and docs/contributing/testing.md gives the
 * convention.
 */
class DocsTest {
    private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
    private static final Pattern LINK = Pattern.compile("]\\(([^#:() ]*)(?:#([^()]*))?\\)");

    @TempDir
    private Path folder;

    @TestFactory
    Stream<DynamicTest> everyJavaBlockCompiles() throws IOException {
        List<CodeBlock> blocks = CodeBlock.inManual("java");
        assertThat(blocks).isNotEmpty();
        return blocks.stream()
                .map(block -> DynamicTest.dynamicTest(
                        block.toString(), () -> assertThat(errors(block)).isEmpty()));
    }

    @Test
    void aMistakeIsReportedWithItsLineInEachKindOfBlock() throws IOException {
        List<CodeBlock> blocks = CodeBlock.in("page.md", """
                        <!-- given: Shmem shmem -->
                        ```java
                        shmem.barrierAll();
                        shmem.barrier();
                        ```
                        ```java
                        import dev.gda.shmem.Shmem;
                        void main() { MemorySegment unimported; }
                        ```
                        ```java
                        module app { requires dev.gda.nothing; }
                        ```
                        """, "java").toList();

        assertThat(errors(blocks.get(0))).singleElement().asString().contains("page.md:4", "barrier");
        assertThat(errors(blocks.get(1))).singleElement().asString().contains("page.md:8", "MemorySegment");
        assertThat(errors(blocks.get(2))).singleElement().asString().contains("page.md:11", "dev.gda.nothing");
    }

    /** The distribution has only the README, the docs and the examples, so links stay among those. */
    @Test
    void everyLinkLeadsToAPageAndHeadingOfTheDistribution() throws IOException {
        List<Path> pages = Checkout.manual();
        assertThat(pages).hasSizeGreaterThan(1);
        for (Path page : pages) {
            for (MatchResult link : LINK.matcher(Checkout.read(page)).results().toList()) {
                Path target = link.group(1).isEmpty()
                        ? page
                        : page.resolveSibling(link.group(1)).normalize();
                String where = page.getFileName() + ": " + link.group();
                assertThat(target).as(where).exists();
                assertThat(Checkout.ROOT.relativize(target).getName(0).toString())
                        .as(where)
                        .isIn("README.md", "CHANGELOG.md", "docs", "examples");
                if (link.group(2) != null) {
                    assertThat(anchors(target)).as(where).contains(link.group(2));
                }
            }
        }
    }

    private static List<String> anchors(Path page) {
        return Checkout.read(page)
                .lines()
                .filter(line -> line.matches("#+ .*"))
                .map(line ->
                        line.replaceAll("^#+ |[^\\w -]", "").replace(' ', '-').toLowerCase(Locale.ROOT))
                .toList();
    }

    private List<String> errors(CodeBlock block) throws IOException {
        if (block.isModule()) {
            String path = Checkout.modulePath().stream().map(Path::toString).collect(joining(File.pathSeparator));
            return errors(block, "module-info.java", block.asJavaModule(), true, "--module-path", path);
        }
        boolean statements =
                errors(block, "Block.java", block.asJavaStatements(), false).isEmpty();
        String source = statements ? block.asJavaStatements() : block.asJavaMembers();
        return errors(block, "Block.java", source, true, "--class-path", Checkout.CLASS_PATH);
    }

    private List<String> errors(CodeBlock block, String file, String source, boolean analyze, String... options)
            throws IOException {
        Path own = Files.createDirectories(folder.resolve(block.name()));
        DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
        try (StandardJavaFileManager files = JAVAC.getStandardFileManager(found, null, null)) {
            JavacTask task = (JavacTask) JAVAC.getTask(
                    null,
                    files,
                    found,
                    Stream.concat(Stream.of(options), Stream.of("-d", own.toString()))
                            .toList(),
                    null,
                    files.getJavaFileObjects(Files.writeString(own.resolve(file), source)));
            var _ = analyze ? task.analyze() : task.parse();
        }
        return found.getDiagnostics().stream()
                .filter(one -> one.getKind() == Diagnostic.Kind.ERROR)
                .map(one -> block.page() + ":" + one.getLineNumber() + ": " + one.getMessage(null))
                .toList();
    }
}
