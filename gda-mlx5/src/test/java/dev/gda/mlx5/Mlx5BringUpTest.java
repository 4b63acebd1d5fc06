package dev.gda.mlx5;

import static org.assertj.core.api.Assertions.assertThat;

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
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class Mlx5BringUpTest extends BringUpCases {
    Mlx5BringUpTest() {
        super(new Mlx5Provider());
    }

    @Test
    void kernelsGetDoorbellRegistersOfTheirOwn() {
        assertKernelsGetTheirOwnDoorbells();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void theSendSideCanLieInGpuMemoryAndConnectsAsThroughVerbs(boolean ethernet) throws Exception {
        fake.setPort(0, 1, "link_layer", ethernet ? 2 : 1).set("no_uncached_uar", ethernet ? 0 : 1);
        String[] settings = {"rdma.service.level", "5", "rdma.traffic.class", "104", "rdma.pkey.index", "3"};
        List<String> path = List.of(
                "rtr_sgid_index",
                "rtr_dgid_high",
                "rtr_dgid_low",
                "rtr_global",
                "rtr_dlid",
                "rtr_sl",
                "rtr_class",
                "rtr_mtu",
                "rtr_port",
                "init_pkey",
                "rts_timeout",
                "rts_reads");
        open(settings).close();
        List<Long> byVerbs = path.stream().map(fake::get).toList();
        assertPostsFromGpuRings(true, settings);
        assertThat(path.stream().map(fake::get).toList()).isEqualTo(byVerbs);
        assertThat(fake.get("dma_buf_rings")).isPositive();
    }

    @Test
    void ringsWhoseDmaBufIsRefusedArePeerMemory() throws Exception {
        fake.set("refuse_dmabuf", 95);
        assertPostsFromGpuRings(true);
        assertThat(fake.get("dma_buf_rings")).isZero();
    }

    @Test
    void everyNumberMatchesTheInstalledHeader(@TempDir Path folder) {
        HeaderCheck check = new HeaderCheck("infiniband/mlx5dv.h", "libibverbs-dev")
                .constants(Mlx5Dv.class, "")
                .struct(Mlx5Dv.VerbsInitAttr.class, "struct ibv_qp_init_attr_ex")
                .struct(Mlx5Dv.InitAttr.class, "struct mlx5dv_qp_init_attr")
                .struct(Mlx5Dv.Obj.class, "struct mlx5dv_obj")
                .struct(Mlx5Dv.Pd.class, "struct mlx5dv_pd")
                .struct(Mlx5Dv.Ah.class, "struct mlx5dv_ah")
                .struct(Mlx5Dv.Av.class, "struct mlx5_wqe_av")
                .struct(Mlx5Dv.Uar.class, "struct mlx5dv_devx_uar")
                .struct(Mlx5Dv.UmemIn.class, "struct mlx5dv_devx_umem_in")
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
