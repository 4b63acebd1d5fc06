package dev.gda.ep;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.testing.Matrix;
import dev.gda.testing.Ucx;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ProvidersTest {
    /** Each letter is a rank's host. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            shm           | true  | aaa
            shm,sim-mlx5  | false | aabb
            shm,sim-mlx5  | true  | abab
            shm,sim-bnxt  | false | aaabbc
            sim-bnxt      | true  | aab
            sim-ionic     | false | abb
            shm,sim-ionic | true  | ab
            shm,ucx       | false | aabb
            ucx           | true  | aab
            """)
    void roundsEqualTheReferenceAndCrossOnceForEachHost(String provider, boolean proxy, String hosts) {
        assumeTrue(Matrix.FULL || (provider.endsWith("mlx5") && !proxy), "this one is for the full matrix");
        if (provider.contains("ucx")) {
            Ucx.require();
        }
        Cluster cluster = new Cluster(provider, proxy, hosts);
        cluster.check(HostLayer::new, (provider + hosts).hashCode(), 2, 5);
    }
}
