package dev.gda.consumer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.Eventually;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.Installation;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the program that opens each guide, with the command that follows it, and expects the output that is shown. */
class GuidesTest {
    private static final String README = "README.md";
    private static final String PROMPT = "$ ./gda ";

    @TempDir
    private Path folder;

    /** Returns the README, and the pages in its table of guides. */
    static List<String> guides() {
        String readme = Checkout.read(Checkout.ROOT.resolve(README));
        String table = readme.substring(readme.indexOf("## Guides"), readme.indexOf("## Reference"));
        List<String> pages = Pattern.compile("]\\((.*?)\\)")
                .matcher(table)
                .results()
                .map(link -> link.group(1))
                .toList();
        assertThat(pages).contains("docs/shmem.md", "docs/gpu.md");
        return Stream.concat(Stream.of(README), pages.stream()).toList();
    }

    static List<String> guidesToRun() {
        return Matrix.pick(List.of(README), guides());
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("guides")
    void opensWithAProgramAndItsCommand(String page) {
        CodeBlock program = first(page, "java");
        CodeBlock session = first(page, "console");
        assertThat(program.code()).contains("import dev.gda.", "void main(");
        assertThat(session.line()).isGreaterThan(program.line());
        assertThat(session.code()).startsWith(PROMPT);
        assertThat(session.code().lines()).hasSizeGreaterThan(1);
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("guidesToRun")
    void theProgramPrintsWhatIsShown(String page) throws IOException, InterruptedException {
        String program = first(page, "java").code();
        List<String> session = first(page, "console").code().lines().toList();
        List<String> arguments =
                List.of(session.getFirst().substring(PROMPT.length()).split(" "));
        Files.writeString(folder.resolve(arguments.getLast()), program);

        try (FakeGpu gpu = program.contains("dev.gda.gpu") ? FakeGpu.install() : null) {
            assertThat(gda(arguments, gpu == null ? Map.of() : gpu.environment()))
                    .containsExactlyInAnyOrderElementsOf(session.subList(1, session.size()));
        }
    }

    private static CodeBlock first(String page, String language) {
        return CodeBlock.in(page, Checkout.read(Checkout.ROOT.resolve(page)), language)
                .findFirst()
                .orElseThrow(() -> new AssertionError(page + " has no " + language + " block"));
    }

    /** Runs the real script on this test's classes, and returns its standard output. */
    private List<String> gda(List<String> arguments, Map<String, String> variables)
            throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(arguments);
        if (command.getFirst().equals("run")) {
            command.add(1, "-J-XX:TieredStopAtLevel=1"); // short-lived ranks start sooner so
        }
        command.addFirst(Installation.command(Checkout.ROOT).toString());
        Path out = folder.resolve("out");
        Path errors = folder.resolve("errors");
        ProcessBuilder builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectOutput(out.toFile())
                .redirectError(errors.toFile());
        builder.environment().putAll(variables);
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().put("GDA_CLASSPATH", Installation.PAYS ? "" : Checkout.CLASS_PATH);
        builder.environment().put("GDA_CACHE", folder.resolve("cache").toString());
        Process process = builder.start();
        try {
            boolean succeeded = process.waitFor(Eventually.PATIENCE.multipliedBy(2)) && process.exitValue() == 0;
            assertThat(succeeded)
                    .withFailMessage(() -> command + " failed or hangs:\n" + Checkout.read(errors))
                    .isTrue();
            return Files.readAllLines(out);
        } finally {
            process.destroyForcibly();
        }
    }
}
