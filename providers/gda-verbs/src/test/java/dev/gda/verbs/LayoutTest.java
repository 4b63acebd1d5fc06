package dev.gda.verbs;

import dev.gda.testing.HeaderCheck;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LayoutTest {
    @Test
    void everyNumberMatchesTheInstalledHeader(@TempDir Path folder) {
        new HeaderCheck("infiniband/verbs.h", "libibverbs-dev")
                .constants(Work.class, "IBV_")
                .structsIn(Work.class, "ibv")
                .verify(folder);
    }
}
