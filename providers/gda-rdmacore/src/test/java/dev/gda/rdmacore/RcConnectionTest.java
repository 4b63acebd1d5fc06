package dev.gda.rdmacore;

import static java.lang.invoke.MethodHandles.lookup;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.testing.FakeVerbs;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RcConnectionTest extends WithFakeVerbs {
    private static final class End implements AutoCloseable {
        final RdmaContext context;
        final long completions;
        final long queuePair;
        final RcConnection connection;

        End(String device, Settings settings) {
            context = RdmaPorts.open(lookup(), device, settings);
            completions = context.createCompletionQueue(4);
            queuePair = context.createQueuePair(
                    context.domain(),
                    RdmaContext.queuePairAttributes(
                            Arena.ofAuto().allocate(Ibv.QpInitAttr.ROOM, 8), completions, completions, 1, 1, 0));
            connection = context.prepare(queuePair);
        }

        @Override
        public void close() {
            context.destroyQueuePair(queuePair);
            context.destroyCompletionQueue(completions);
            context.close();
        }
    }

    /** Connects the first device to the second, and returns the path MTU. */
    private int connect(String... settings) {
        fake.set("devices", 2);
        try (End remote = new End("fake_1", settings());
                End local = new End("fake_0", settings(settings))) {
            WireWriter out = new WireWriter();
            remote.connection.describe(out);
            local.connection.connect(new WireReader(out.toBytes(), "endpoint"));
            return local.connection.pathMtu();
        }
    }

    private List<Long> seen(String... variables) {
        return Stream.of(variables).map(fake::get).toList();
    }

    private void infiniBand(int device, long subnet) {
        fake.setPort(device, 1, "link_layer", INFINIBAND).setGid(device, 0, 0, subnet, 0x70 + device);
    }

    @Test
    void roceUsesEachEndsOwnIndexAndTheLowerMtu() {
        fake.setGid(0, 0, 2, LINK_LOCAL, 1).setGid(0, 5, 1, 0, IPV4 | 1).setGid(0, 6, 2, 0, IPV4 | 1);
        fake.setPort(1, 1, "mtu", 3).set("max_reads", 4);
        assertThat(connect()).isEqualTo(1024);
        assertThat(seen("rtr_global", "rtr_sgid_index", "rtr_dgid_high", "rtr_dgid_low", "rtr_mtu", "rts_reads"))
                .containsExactly(1L, 6L, 0L, IPV4 | 0xc0000202L, 3L, 4L);
    }

    @Test
    void settingsOverrideTheChoices() {
        fake.setGid(0, 9, 2, LINK_LOCAL, 1).setGid(1, 2, 2, LINK_LOCAL, 2);
        connect(("rdma.gid.index 9 rdma.traffic.class 160 rdma.service.level 5 rdma.pkey.index 2 rdma.ack.timeout 22")
                .split(" "));
        assertThat(seen("rtr_sgid_index", "rtr_dgid_high", "rtr_class", "rtr_sl", "init_pkey", "rts_timeout"))
                .containsExactly(9L, LINK_LOCAL, 160L, 5L, 2L, 22L);
    }

    @Test
    void infiniBandGoesByLidAndAddsAGlobalRouteOnlyWhereNeeded() {
        infiniBand(0, LINK_LOCAL);
        infiniBand(1, LINK_LOCAL);
        connect();
        assertThat(seen("rtr_global", "rtr_dlid", "rtr_port")).containsExactly(0L, 0x9002L, 1L);

        fake.set("port_flags", 1);
        connect();
        assertThat(seen("rtr_global", "rtr_dgid_low")).containsExactly(1L, 0x71L);

        fake.set("port_flags", 0);
        infiniBand(1, LINK_LOCAL + 1);
        connect();
        assertThat(seen("rtr_global", "rtr_dgid_high")).containsExactly(1L, LINK_LOCAL + 1);
    }

    @Test
    void portsWithNothingInCommonShowBothTables() {
        infiniBand(1, LINK_LOCAL);
        assertThatThrownBy(this::connect)
                .isInstanceOf(GdaException.class)
                .hasMessageContainingAll("192.0.2.1 (ROCE_V2", "fe80:0:0:0:0:0:0:71 (INFINIBAND", "GDA_DEVICES");
    }

    @ParameterizedTest
    @CsvSource({"30s, 18", "off, 18", "1h, 18", "5s, 16", "1s, 14", "1ms, 12"})
    void retriesEndWithinTheLivenessLimit(String liveness, long exponent) {
        connect("liveness", liveness);
        assertThat(fake.get("rts_timeout")).isEqualTo(exponent);
    }

    @Nested
    class WithAnOldLibrary {
        @RegisterExtension
        final FakeVerbs old = new FakeVerbs("", "-DFAKE_OLD_RELEASE");

        @Test
        void gidTypesComeFromSysfs(@TempDir Path sys) throws IOException {
            old.setSysfs(sys).setGid(0, 1, 2, 0, IPV4 | 0xc0000201L);
            Path types = Files.createDirectories(sys.resolve("fake_0/ports/1/gid_attrs/types"));
            Files.writeString(types.resolve("0"), "IB/RoCE v1\n");
            Files.writeString(types.resolve("1"), "RoCE v2\n");
            connect("rdma.library", old.path());
            assertThat(old.get("rtr_sgid_index")).isEqualTo(1);
        }
    }
}
