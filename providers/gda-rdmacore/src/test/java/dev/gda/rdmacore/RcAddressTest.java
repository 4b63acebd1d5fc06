package dev.gda.rdmacore;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.Arrays;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class RcAddressTest {
    private static final RcAddress SAMPLE = new RcAddress(
            0xabcdef,
            0xffffff,
            5,
            16,
            0x9001,
            true,
            List.of(
                    GidChoiceTest.gid(255, Gid.Type.ROCE_V2, "192.0.2.1"),
                    GidChoiceTest.gid(0, Gid.Type.ROCE_V1, "fe80::1")));

    private static byte[] bytes() {
        WireWriter out = new WireWriter();
        SAMPLE.write(out);
        return out.toBytes();
    }

    private static RcAddress read(byte[] bytes) {
        return RcAddress.read(new WireReader(bytes, "endpoint"));
    }

    @Test
    void readsWhatWasWritten() {
        assertThat(read(bytes())).isEqualTo(SAMPLE);
    }

    @Test
    void refusesEveryTruncation() {
        for (int length = 0; length < bytes().length; length++) {
            byte[] cut = Arrays.copyOf(bytes(), length);
            assertThatIllegalArgumentException().isThrownBy(() -> read(cut));
        }
    }

    @Property(seed = "20260103", tries = 3000)
    void damageIsRefusedOrLeavesValuesThatFitTheirFields(@ForAll @IntRange(max = 1000) int at, @ForAll byte value) {
        byte[] bytes = bytes();
        bytes[at % bytes.length] = value;
        RcAddress endpoint;
        try {
            endpoint = read(bytes);
        } catch (IllegalArgumentException refused) {
            assertThat(refused).hasMessageStartingWith("Not a valid endpoint");
            return;
        }
        assertThat(endpoint.queuePair() >>> 24 | endpoint.firstPsn() >>> 24 | endpoint.lid() >>> 16)
                .isZero();
        assertThat(endpoint.mtu()).isBetween(1, 5);
        assertThat(endpoint.reads()).isBetween(1, 255);
        assertThat(endpoint.gids()).hasSizeBetween(1, 2);
    }
}
