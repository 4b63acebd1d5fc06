package dev.gda.mlx5;

import dev.gda.api.Device;
import dev.gda.api.QueuePairOptions;
import dev.gda.rdmacore.RingBuilder;
import dev.gda.testing.CCompiler;
import dev.gda.testing.HeaderCheck;
import dev.gda.testing.ring.BringUpCases;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class Mlx5BringUpTest extends BringUpCases {
    Mlx5BringUpTest() {
        super(new Mlx5Provider());
    }

    @Test
    void kernelsGetDoorbellRegistersOfTheirOwn() {
        assertKernelsGetTheirOwnDoorbells();
    }

    @Test
    void everyNumberMatchesTheInstalledHeader(@TempDir Path folder) {
        HeaderCheck check = new HeaderCheck("infiniband/mlx5dv.h", "libibverbs-dev")
                .constants(Mlx5Dv.class, "")
                .struct(Mlx5Dv.VerbsInitAttr.class, "struct ibv_qp_init_attr_ex")
                .struct(Mlx5Dv.InitAttr.class, "struct mlx5dv_qp_init_attr")
                .struct(Mlx5Dv.Obj.class, "struct mlx5dv_obj")
                .struct(Mlx5Dv.Qp.class, "struct mlx5dv_qp")
                .struct(Mlx5Dv.Cq.class, "struct mlx5dv_cq");
        for (String name : List.of("qp_init_attr", "obj", "qp", "cq")) {
            check.value("sizeof(struct mlx5dv_" + name + ") <= " + RingBuilder.STRUCT_BYTES, 1);
        }
        check.verify(folder);
    }

    @Test
    void completionsMayHave128Bytes() {
        fake.set("cqe_size", 128);
        try (Device device = open()) {
            exchange(device, QueuePairOptions.DEFAULT);
        }
    }

    @Test
    void completionsOfAnotherSizeAreDeclined() {
        fake.set("cqe_size", 256);
        assertDeclined().hasMessageContaining("64 or 128 bytes");
    }

    @Test
    void tooLittleInlineRoomIsDeclined() {
        fake.set("inline_shortfall", 32);
        assertDeclined().hasMessageContaining("takes 60 inline bytes, where 92 are needed");
    }

    @Test
    void theInstalledLibraryHasEveryCallAndKnowsAForeignDevice() {
        CCompiler.requireHeader("infiniband/mlx5dv.h", "libibverbs-dev");
        assertDeclined("mlx5.library", "libmlx5.so.1").hasMessageContaining("[fake_0], is a mlx5 NIC");
    }
}
