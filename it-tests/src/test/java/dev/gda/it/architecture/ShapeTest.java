package dev.gda.it.architecture;

import static java.util.stream.Collectors.groupingBy;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Rules for the source as a whole: no circles, no two classes of one name, and families kept to themselves. */
class ShapeTest {
    /** For each source file, by the name of its class, the files that it uses. */
    private static final Map<String, Set<String>> USES = new TreeMap<>();

    @BeforeAll
    static void readClasses() throws Exception {
        ArchitectureTest.leaveTheJdkUnread();
        List<Path> folders = modules().stream()
                .map(module -> module.resolve("target/classes"))
                .toList();
        for (JavaClass type : new ClassFileImporter().importPaths(folders)) {
            Set<String> used = USES.computeIfAbsent(fileOf(type), _ -> new HashSet<>());
            type.getDirectDependenciesFromSelf().stream()
                    .map(dependency -> dependency.getTargetClass().getBaseComponentType())
                    // A sealed interface must name its implementations.
                    .filter(target -> !type.isSealed() || !target.isAssignableTo(type.getName()))
                    .map(ShapeTest::fileOf)
                    .filter(file -> !file.equals(fileOf(type)))
                    .forEach(used::add);
        }
        USES.keySet().removeIf(file -> file.endsWith("-info"));
    }

    @Test
    void onlyPublicTypesThatReturnEachOtherFormACircle() {
        assertThat(USES.keySet().stream().filter(ShapeTest::reachesItself))
                .containsExactlyInAnyOrder(
                        "dev.gda.job.Group", "dev.gda.job.Job", "dev.gda.shmem.Context", "dev.gda.shmem.Team");
    }

    @Test
    void noTwoClassesShareAName() {
        var byName = USES.keySet().stream().collect(groupingBy(file -> file.substring(file.lastIndexOf('.'))));
        assertThat(byName.values()).hasSizeGreaterThan(400).allMatch(files -> files.size() == 1);
    }

    @Test
    void aFamilyIsNamedOnlyByItsModuleTheDeviceHeadersTheSimulatorAndThePackaging() throws Exception {
        for (String family : List.of("mlx5", "bnxt", "ionic")) {
            List<String> naming = new ArrayList<>();
            for (Path module : modules()) {
                if (!module.endsWith("gda-" + family) && !module.endsWith("gda-sim") && !module.endsWith("cli")) {
                    try (Stream<Path> files = Files.walk(module.resolve("src/main"))) {
                        for (Path file : files.filter(Files::isRegularFile).toList()) {
                            if (Files.readString(file).toLowerCase().contains(family)) {
                                naming.add(file.getFileName().toString());
                            }
                        }
                    }
                }
            }
            assertThat(naming).as(family).containsExactlyInAnyOrder(family + ".h", "any_queue.h");
        }
    }

    private static List<Path> modules() throws Exception {
        return Stream.concat(ArchitectureTest.libraries().stream(), Stream.of("packaging/cli", "benchmarks/perf"))
                .map(ArchitectureTest.ROOT::resolve)
                .toList();
    }

    private static String fileOf(JavaClass type) {
        return type.getName().replaceAll("\\$.*", "");
    }

    private static boolean reachesItself(String file) {
        Set<String> reached = new HashSet<>();
        for (Deque<String> next = new ArrayDeque<>(USES.get(file)); !next.isEmpty(); ) {
            String used = next.pop();
            if (reached.add(used)) {
                next.addAll(USES.getOrDefault(used, Set.of()));
            }
        }
        return reached.contains(file);
    }
}
