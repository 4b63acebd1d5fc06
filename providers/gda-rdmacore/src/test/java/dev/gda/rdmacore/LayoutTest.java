package dev.gda.rdmacore;

import dev.gda.testing.HeaderCheck;
import java.nio.file.Path;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LayoutTest {
    @Test
    void everyNumberMatchesTheInstalledHeaders(@TempDir Path folder) {
        HeaderCheck check = new HeaderCheck("infiniband/verbs.h", "libibverbs-dev");
        String before = "offsetof(struct verbs_context, context) - offsetof(struct verbs_context, %s)";
        for (ExtendedCall call : ExtendedCall.values()) {
            check.value(before.formatted(call.name().toLowerCase(Locale.ROOT)), call.before);
        }
        check.value(before.formatted("sz"), ExtendedCall.SIZE_BEFORE)
                .size("struct ibv_context", ExtendedCall.CONTEXT_BYTES)
                .offset("struct ibv_context", "abi_compat", ExtendedCall.ABI_COMPAT)
                .include("sys/resource.h")
                .include("linux/capability.h")
                .constants(Ibv.class, "IBV_")
                .constants(RdmaErrors.Linux.class, "")
                .struct(Ibv.QpInitAttr.class, "struct ibv_qp_init_attr_ex")
                .structsIn(Ibv.class, "ibv")
                .verify(folder);
    }
}
