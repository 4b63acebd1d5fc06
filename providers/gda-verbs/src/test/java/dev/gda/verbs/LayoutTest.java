package dev.gda.verbs;

import dev.gda.testing.HeaderCheck;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LayoutTest {
    @Test
    void everyNumberMatchesTheInstalledHeader(@TempDir Path folder) {
        new HeaderCheck("infiniband/verbs.h", "libibverbs-dev")
                .constants(IbvWork.class, "IBV_")
                .structsIn(IbvWork.class, "ibv")
                .verify(folder);
    }
}
