package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.ep.numeric.RowSums;
import dev.gda.testing.ChildJvm;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class OptionalModulesTest {
    @Test
    void hostRoundsNeedNeitherTheGpuModuleNorTheVectorApi() {
        String path = Arrays.stream(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !entry.contains("gda-gpu"))
                .collect(Collectors.joining(File.pathSeparator));
        List<String> arguments = new ArrayList<>(ChildJvm.LIGHT);
        arguments.addAll(List.of("-cp", path, Bare.class.getName()));
        try (ChildJvm child = new ChildJvm(arguments, Map.of())) {
            assertThat(child.awaitSuccess()).contains("vectors false, gpu null");
        }
    }

    static final class Bare {
        public static void main(String[] args) {
            Cluster.mapped(2).check(HostLayer::new, 3, 4, 2);
            System.out.println(
                    "vectors " + RowSums.HAS_VECTOR_API + ", gpu " + Bare.class.getResource("/dev/gda/gpu/Gpu.class"));
        }
    }
}
