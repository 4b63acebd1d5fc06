package dev.gda.api.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.gda.api.Access;
import java.util.Arrays;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class WirePropertiesTest {
    @Property(seed = "1", tries = 300)
    void whatIsWrittenIsReadBack(
            @ForAll int small, @ForAll long large, @ForAll byte[] bytes, @ForAll String text, @ForAll Access right) {
        WireWriter out = new WireWriter().putInt(small).putLong(large).putBytes(bytes);
        byte[] sealed = Descriptor.REGION.seal("shm", out.putString(text).putEnum(right));
        WireReader in = Descriptor.REGION.open("shm", sealed);
        assertThat(in.getInt()).isEqualTo(small);
        assertThat(in.getLong()).isEqualTo(large);
        assertThat(in.getBytes()).isEqualTo(bytes);
        assertThat(in.getString()).isEqualTo(text);
        assertThat(in.getEnum(Access.class)).isEqualTo(right);
        in.end();
    }

    @Property(seed = "2", tries = 30)
    void everyFlippedBitAndEveryOtherLengthIsRefused(@ForAll Descriptor kind, @ForAll @Size(max = 24) byte[] body) {
        byte[] sealed = kind.seal("shm", new WireWriter().putBytes(body));
        for (int bit = 0; bit < 8 * sealed.length; bit++) {
            byte[] damaged = sealed.clone();
            damaged[bit / 8] ^= (byte) (1 << (bit % 8));
            assertThatIllegalArgumentException().isThrownBy(() -> kind.open("shm", damaged));
        }
        for (int length = 0; length < sealed.length + 9; length++) {
            byte[] resized = Arrays.copyOf(sealed, length);
            if (length != sealed.length) {
                assertThatIllegalArgumentException().isThrownBy(() -> kind.open("shm", resized));
            }
        }
    }

    @Property(seed = "3")
    void junkEndsInOneKindOfError(@ForAll @Size(max = 40) byte[] junk, @ForAll @IntRange(max = 3) int first) {
        WireReader in = new WireReader(junk, "sample");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> {
                    for (int step = first; ; step++) {
                        switch (step % 4) {
                            case 0 -> in.getString();
                            case 1 -> in.getLong(-5, 5);
                            case 2 -> in.getBoolean();
                            default -> in.getEnum(Access.class);
                        }
                    }
                })
                .withMessageStartingWith("Not a valid sample");
    }

    @Example
    void aLengthIsCheckedBeforeAnythingIsAllocated() {
        byte[] claim = new WireWriter().putInt(Integer.MAX_VALUE).toBytes();
        assertThatIllegalArgumentException().isThrownBy(new WireReader(claim, "sample")::getBytes);
    }

    @Example
    void numbersAreBigEndianOnEveryHost() {
        assertThat(new WireWriter().putLong(0x0102030405060708L).toBytes()).containsExactly(1, 2, 3, 4, 5, 6, 7, 8);
    }

    @Example
    void anotherKindProviderOrVersionIsNamed() {
        byte[] sealed = Descriptor.ENDPOINT.seal("ucx", new WireWriter());
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Descriptor.REGION.open("ucx", sealed))
                .withMessageContaining("Not a valid region descriptor");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Descriptor.ENDPOINT.open("shm", sealed))
                .withMessageContaining("provider ucx, not shm");
        sealed[Integer.BYTES] = 9;
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Descriptor.ENDPOINT.open("ucx", sealed))
                .withMessageContainingAll("version 9", "same release");
    }
}
