package dev.gda.rdmacore;

import dev.gda.testing.HeaderCheck;
import java.nio.file.Path;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LayoutTest {
    @Test
    void everyNumberMatchesTheInstalledHeaders(@TempDir Path folder) {
        HeaderCheck check = new HeaderCheck("infiniband/verbs.h", "libibverbs-dev")
                .include("sys/resource.h")
                .include("linux/capability.h")
                .constants(Ibv.class, "IBV_")
                .constants(RdmaErrors.Linux.class, "")
                .struct(Ibv.QpInitAttr.class, "struct ibv_qp_init_attr_ex");
        for (Class<?> struct : Ibv.class.getDeclaredClasses()) {
            check.struct(
                    struct,
                    "struct ibv"
                            + struct.getSimpleName().replaceAll("[A-Z]", "_$0").toLowerCase(Locale.ROOT));
        }
        check.verify(folder);
    }
}
