package dev.gda.it.architecture;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noMethods;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.ArchConfiguration;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.spi.ToolProvider;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathFactory;
import javax.xml.xpath.XPathNodes;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Holds every library module of the build to the {@link Table}, in its code and in its POM. */
class ArchitectureTest {
    static final Path ROOT = Path.of(System.getProperty("gda.test.root"));

    @BeforeAll
    static void leaveTheJdkUnread() {
        ArchConfiguration.get().setResolveMissingDependenciesFromClassPath(false);
    }

    /** The folders that hold a Java module with code, but for the command line and the suites that it runs. */
    static List<String> libraries() throws Exception {
        return select(ROOT, "/project/modules/module").stream()
                .filter(folder -> Files.exists(ROOT.resolve(folder).resolve("src/main/java/module-info.java")))
                .filter(folder -> Files.isDirectory(ROOT.resolve(folder).resolve("src/main/java/dev")))
                .filter(folder -> !folder.matches("packaging/.*|benchmarks/.*|testing/gda-tck"))
                .toList();
    }

    @ParameterizedTest
    @MethodSource("libraries")
    void aModuleUsesOnlyWhatTheTableAllows(String folder) throws Exception {
        String module = moduleOf(folder);
        assertThat(Table.MAY_USE).as("a new module needs a row").containsKey(module);
        JavaClasses classes =
                new ClassFileImporter().importPath(ROOT.resolve(folder).resolve("target/classes"));
        assertThat(classes).as("it-tests must depend on " + folder).isNotEmpty();
        Table.rule(module).check(classes);
        noMethods().should().haveModifier(JavaModifier.NATIVE).check(classes);

        String shipped = "/project/dependencies/dependency[groupId='dev.gda' and not(scope='test')"
                + " and not(contains(artifactId, 'test-support'))]";
        assertThat(select(ROOT.resolve(folder), shipped + "/artifactId"))
                .map(ArchitectureTest::moduleOf)
                .isSubsetOf(Table.MAY_USE.get(module));
        assertThat(select(ROOT.resolve(folder), shipped + "[not(optional='true')]/artifactId"))
                .as("the GPU is optional")
                .doesNotContain("gda-gpu");
    }

    @Test
    void theRulesRefuseAProviderToAllAndShmemToGin(@TempDir Path folder) throws IOException {
        Set<String> modules = Table.MAY_USE.keySet();
        List<String> javac = new ArrayList<>(List.of("-proc:none", "-d", folder.toString()));
        for (String module : modules) {
            StringBuilder source = new StringBuilder("package dev.gda." + module + "; public class Offender {");
            modules.forEach(other -> source.append("dev.gda." + other + ".Offender " + other + ";"));
            Path file = Files.createDirectory(folder.resolve(module)).resolve("Offender.java");
            javac.add(Files.writeString(file, source + "sun.misc.Unsafe unsafe; }")
                    .toString());
        }
        PrintWriter quiet = new PrintWriter(Writer.nullWriter());
        assertThat(ToolProvider.findFirst("javac").orElseThrow().run(quiet, quiet, javac.toArray(String[]::new)))
                .isZero();
        JavaClasses offenders = new ClassFileImporter().importPath(folder);
        for (String module : modules) {
            String report =
                    Table.rule(module).evaluate(offenders).getFailureReport().toString();
            List<String> refused = modules.stream()
                    .filter(other -> report.contains("has type <dev.gda." + other + ".Offender>"))
                    .toList();
            assertThat(report).contains("sun.misc.Unsafe");
            assertThat(refused).as(module).doesNotContain(module, "api");
            for (String other : modules) {
                boolean forAll = Table.PROVIDERS.contains(other) || other.equals("sim") || other.equals("shmem");
                if (forAll && !other.equals(module)) {
                    assertThat(refused).as(module).contains(other);
                }
            }
        }
    }

    private static String moduleOf(String folder) {
        return folder.replaceAll(".*/|gda-", "");
    }

    private static List<String> select(Path folder, String path) throws Exception {
        var pom = DocumentBuilderFactory.newInstance()
                .newDocumentBuilder()
                .parse(folder.resolve("pom.xml").toFile());
        List<String> texts = new ArrayList<>();
        XPathFactory.newInstance()
                .newXPath()
                .evaluateExpression(path, pom, XPathNodes.class)
                .forEach(node -> texts.add(node.getTextContent()));
        return texts;
    }
}
