package dev.gda.rdmacore;

import dev.gda.testing.HeaderCheck;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LayoutTest {
    @Test
    void everyNumberMatchesTheInstalledHeaders(@TempDir Path folder) {
        new HeaderCheck("infiniband/verbs.h", "libibverbs-dev")
                .include("sys/resource.h")
                .include("linux/capability.h")
                .constants(Ibv.class, "IBV_")
                .constants(RdmaErrors.Linux.class, "")
                .struct(Ibv.QpInitAttr.class, "struct ibv_qp_init_attr_ex")
                .structsIn(Ibv.class, "ibv")
                .verify(folder);
    }
}
