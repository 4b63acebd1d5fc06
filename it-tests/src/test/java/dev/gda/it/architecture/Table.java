package dev.gda.it.architecture;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideOutsideOfPackages;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static java.util.Map.entry;

import com.tngtech.archunit.lang.ArchRule;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Which module may use which, as docs/contributing/architecture.md has it. A module's name is its package under
 * dev.gda.
 */
final class Table {
    static final Set<String> PROVIDERS = Set.of("shm", "ucx", "verbs", "mlx5", "bnxt", "ionic");

    /** The command line, which may use any module, is not listed. */
    static final Map<String, Set<String>> MAY_USE = Map.ofEntries(
            entry("api", Set.of()),
            entry("ring", Set.of("api")),
            entry("link", Set.of("api")),
            entry("rdmacore", Set.of("api", "ring")),
            entry("shm", Set.of("api")),
            entry("ucx", Set.of("api")),
            entry("verbs", Set.of("api", "ring", "rdmacore")),
            entry("mlx5", Set.of("api", "ring", "rdmacore")),
            entry("bnxt", Set.of("api", "ring", "rdmacore")),
            entry("ionic", Set.of("api", "ring", "rdmacore")),
            entry("sim", Set.of("api", "ring")),
            entry("mux", Set.of("api")),
            entry("proxy", Set.of("api")),
            entry("gpu", Set.of("api", "ring", "job", "proxy")),
            entry("job", Set.of("api", "link", "mux", "proxy")),
            entry("server", Set.of("api", "link", "mux", "gpu")),
            entry("shmem", Set.of("api", "job", "gpu")),
            entry("gin", Set.of("api", "job", "gpu")),
            entry("ep", Set.of("api", "job", "gin", "gpu")));

    /** The JDK without its internals, and the two libraries that every module may use. */
    private static final List<String> OUTSIDE = List.of(
            "java..", "javax..", "jdk.jfr..", "jdk.net..", "jdk.incubator.vector..", "org.slf4j..", "org.jspecify..");

    private Table() {}

    static ArchRule rule(String module) {
        Stream<String> ours =
                Stream.concat(Stream.of(module), MAY_USE.get(module).stream()).map(Table::packages);
        return noClasses()
                .that(resideInAnyPackage(packages(module)))
                .should()
                .dependOnClassesThat(resideOutsideOfPackages(
                        Stream.concat(ours, OUTSIDE.stream()).toArray(String[]::new)))
                .as(module + " uses only " + MAY_USE.get(module));
    }

    static String packages(String module) {
        return "dev.gda." + module + "..";
    }
}
