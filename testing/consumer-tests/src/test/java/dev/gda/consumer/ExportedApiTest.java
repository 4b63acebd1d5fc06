package dev.gda.consumer;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.testing.Matrix;
import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.lang.reflect.Executable;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Rules for everything that a user can name. */
class ExportedApiTest {
    private static final Set<String> KOTLIN_KEYWORDS =
            Set.of("as", "fun", "in", "is", "object", "typealias", "typeof", "val", "var", "when");

    private static final List<Class<?>> TYPES = new ArrayList<>();

    @BeforeAll
    static void findTypes() throws IOException, ClassNotFoundException {
        List<String> packages = Checkout.exportedPackages();
        for (ModuleReference module : Checkout.ownModules()) {
            try (ModuleReader reader = module.open()) {
                for (String file : reader.list()
                        .filter(name -> name.matches("dev/.*\\.class"))
                        .toList()) {
                    String name = file.replace(".class", "").replace('/', '.');
                    if (packages.contains(name.substring(0, name.lastIndexOf('.')))) {
                        TYPES.add(Class.forName(name, false, ExportedApiTest.class.getClassLoader()));
                    }
                }
            }
        }
        TYPES.removeIf(type -> !isVisible(type));
        assertThat(TYPES).extracting(Class::getSimpleName).contains("QueuePair", "Shmem", "Gin", "Task");
    }

    @Test
    void noNameNeedsBackticksInKotlin() {
        assertThat(members()).noneMatch(member -> KOTLIN_KEYWORDS.contains(member.getName()));
        assertThat(TYPES)
                .noneMatch(type -> Stream.of(type.getName().split("[.$]")).anyMatch(KOTLIN_KEYWORDS::contains));
    }

    @Test
    void whatTakesALambdaTakesOneLast() {
        assertThat(members().filter(Executable.class::isInstance).map(Executable.class::cast))
                .filteredOn(call -> Stream.of(call.getParameterTypes()).anyMatch(ExportedApiTest::isLambda))
                .isNotEmpty()
                .allMatch(call -> isLambda(List.of(call.getParameterTypes()).getLast()));
    }

    @Test
    void whateverClosesWorksWithUse() {
        assertThat(members().filter(member -> member.getName().equals("close")))
                .isNotEmpty()
                .allMatch(close -> AutoCloseable.class.isAssignableFrom(close.getDeclaringClass()));
    }

    @Test
    void everyTypeThatIsCalledSaysFromWhichThreads() {
        assertThat(TYPES)
                .filteredOn(type -> type.getEnclosingClass() == null && !type.isEnum())
                .filteredOn(type -> !Throwable.class.isAssignableFrom(type))
                .filteredOn(type -> !Pattern.compile("[Tt]hread|Immutable")
                        .matcher(comment(type))
                        .find())
                .isEmpty();
    }

    @Test
    void theBuilderTakesEverySettingOfTheManual() {
        Set<String> environmentOnly = Set.of("A_B", "SECRET", "CLASSPATH", "JDK_FOLDERS");
        List<String> variables = Stream.of("docs/settings.md", "docs/simulation.md")
                .flatMap(page -> Pattern.compile("`GDA_([A-Z0-9_]+)[`=]")
                        .matcher(Checkout.read(Checkout.ROOT.resolve(page)))
                        .results())
                .map(found -> found.group(1))
                .filter(variable -> !environmentOnly.contains(variable))
                .toList();
        assertThat(variables)
                .contains("HEAP", "SIM_SEED")
                .allSatisfy(variable ->
                        Settings.builder().set(variable.toLowerCase(Locale.ROOT).replace('_', '.'), ""));
    }

    /** On the class path nobody reads a module's own mark. */
    @Test
    void everyPackageDeclaresItsNullness() {
        assertThat(TYPES.stream().map(Class::getPackage).distinct())
                .allMatch(exported -> exported.isAnnotationPresent(NullMarked.class));
    }

    /** The compiler makes every caller of a restricted method suppress its warning. */
    @Test
    void onlyTheApiModuleNeedsNativeAccess() throws IOException {
        for (String module : Checkout.published()) {
            try (Stream<Path> files = Files.walk(Checkout.ROOT.resolve(module))) {
                assertThat(files.filter(file -> file.toString().matches(".*/src/main/.*\\.java"))
                                .anyMatch(file -> Checkout.read(file).contains("\"restricted\"")))
                        .as(module + " calls restricted methods itself, not through dev.gda.api.os")
                        .isEqualTo(module.equals("gda-api"));
            }
        }
    }

    /** A NIC family's code uses the base classes, the wire helpers, the ring support and rdma-core. */
    @Test
    void anOutsideModuleCanDoAllThatANicFamilyDoes(@TempDir Path folder) throws IOException {
        for (String family : Matrix.pick(List.of("ionic"), List.of("mlx5", "bnxt", "ionic"))) {
            Path sources = Checkout.ROOT.resolve("gda-" + family + "/src/main/java");
            Path copy = Files.createDirectory(folder.resolve(family));
            List<String> javac =
                    new ArrayList<>(List.of("-d", copy.resolve("classes").toString(), "--module-path"));
            javac.add(Checkout.modulePath().stream().map(Path::toString).collect(joining(File.pathSeparator)));
            try (Stream<Path> files = Files.walk(sources)) {
                for (Path file : files.filter(Files::isRegularFile).toList()) {
                    String source = Checkout.read(file).replace("dev.gda." + family, "outside");
                    javac.add(Files.writeString(copy.resolve(file.getFileName()), source)
                            .toString());
                }
            }
            StringWriter errors = new StringWriter();
            PrintWriter out = new PrintWriter(errors);
            assertThat(ToolProvider.findFirst("javac").orElseThrow().run(out, out, javac.toArray(String[]::new)))
                    .as(errors::toString)
                    .isZero();
            assertThat(copy.resolve("classes/outside")).isNotEmptyDirectory();
        }
    }

    @Test
    void theComparisonWithAReleaseCoversExactlyTheExportedPackages() {
        assertThat(Checkout.elements("pom.xml", "include"))
                .filteredOn(include -> include.startsWith("dev.gda"))
                .containsExactlyInAnyOrderElementsOf(Checkout.exportedPackages());
    }

    @Test
    void theBomListsWhatIsPublishedAndNoTestModuleIs() {
        assertThat(Checkout.elements("packaging/gda-bom/pom.xml", "artifactId"))
                .filteredOn(artifact -> !artifact.endsWith("-plugin"))
                .containsExactlyInAnyOrderElementsOf(
                        Checkout.published().stream().map(Checkout::artifactOf).toList())
                .noneMatch(artifact -> artifact.contains("test"));
        assertThat(Checkout.ownModules())
                .as("a module for all but the BOM; a new artifact belongs in gda-all")
                .hasSize(Checkout.published().size() - 1);
    }

    private static String comment(Class<?> type) {
        String source = Checkout.published().stream()
                .map(module -> Checkout.ROOT.resolve(
                        module + "/src/main/java/" + type.getName().replace('.', '/') + ".java"))
                .filter(Files::exists)
                .map(Checkout::read)
                .findFirst()
                .orElseThrow();
        return source.substring(source.indexOf("/**"), source.indexOf("\npublic "));
    }

    private static Stream<Member> members() {
        return TYPES.stream()
                .flatMap(type -> Stream.<Member[]>of(
                        type.getDeclaredFields(), type.getDeclaredMethods(), type.getDeclaredConstructors()))
                .flatMap(Arrays::stream)
                .filter(member -> isVisible(member.getModifiers()));
    }

    private static boolean isLambda(Class<?> type) {
        return type.isAnnotationPresent(FunctionalInterface.class);
    }

    private static boolean isVisible(Class<?> type) {
        return type == null || (isVisible(type.getModifiers()) && isVisible(type.getEnclosingClass()));
    }

    private static boolean isVisible(int modifiers) {
        return Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers);
    }
}
