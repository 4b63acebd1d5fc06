package dev.gda.ucx.protocol;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Random;
import java.util.Set;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

/** Two channels with no UCX between them, so that a test chooses when each packet arrives, and what it holds. */
class QpContextTest {
    private static final int GUARD = 4096;
    private static final int LARGE = 3 * AmPacket.MAX_PAYLOAD_BYTES;

    private static final class End {
        final AccessControl regions = new AccessControl();
        final QpContext channel = new QpContext(regions, QueuePairOptions.DEFAULT);
        final AmPacket packet = new AmPacket(AmPacket.MAX_HEADER_BYTES);
        final MemorySegment all;
        final MemorySegment memory;
        final int key;
        long written;

        End(int bytes, Set<Access> rights, int fill) {
            all = Arena.ofAuto().allocate(bytes + 2 * GUARD, Long.BYTES);
            memory = all.asSlice(GUARD, bytes).fill((byte) fill);
            key = regions.add(new LocalMemory(memory, rights));
            channel.requester.allowMessages(1);
        }

        void post(int options, End to, long offset, long first, long second) {
            channel.requester.write(
                    written++,
                    options | AmRequester.WANTS_ANSWER,
                    memory.address(),
                    key,
                    to.memory.address() + offset,
                    to.key,
                    first,
                    second);
            channel.requester.ring(written);
        }

        void sendOne(End to) {
            channel.fill(packet, 0);
            deliver(to);
        }

        void deliver(End to) {
            to.channel.onPacket(packet.header(), packet.headerBytes(), packet.payload(), packet.payloadBytes());
        }

        void converse(End with) {
            while (channel.hasOutput() || with.channel.hasOutput()) {
                sendOne(with);
                with.sendOne(this);
            }
        }

        long count(int value) {
            long count = 0;
            for (byte b : all.toArray(JAVA_BYTE)) {
                count += b == value ? 1 : 0;
            }
            return count;
        }
    }

    @Test
    void aLongPutThatOverrunsByOneByteWritesNothing() {
        End from = new End(LARGE, Access.NONE, 1);
        End to = new End(LARGE, Access.ALL, 2);
        from.post(AmPacket.PUT, to, 1, LARGE, LARGE);
        from.converse(to);
        assertThat(from.channel.requester.failure().status()).isEqualTo(Status.REMOTE_ACCESS);
        assertThat(to.count(1)).isZero();
    }

    @Test
    void aPutStopsAtThePacketAfterItsTargetIsDeregistered() {
        End from = new End(LARGE, Access.NONE, 1);
        End to = new End(LARGE, Access.ALL, 2);
        from.post(AmPacket.PUT, to, 0, LARGE, LARGE);
        from.sendOne(to);
        to.regions.remove(to.key);
        from.converse(to);
        assertThat(from.channel.requester.failure().status()).isEqualTo(Status.REMOTE_ACCESS);
        assertThat(from.channel.requester.done()).isZero();
        assertThat(to.count(1)).isEqualTo(AmPacket.MAX_PAYLOAD_BYTES);
    }

    @Test
    void aGetFailsIfEitherRegionIsDeregisteredHalfWay() {
        for (Status status : List.of(Status.REMOTE_ACCESS, Status.LOCAL_PROTECTION)) {
            End from = new End(LARGE, Access.NONE, 1);
            End to = new End(LARGE, Access.ALL, 2);
            from.post(AmPacket.ADD, to, LARGE - Long.BYTES, 0, 0);
            from.post(AmPacket.GET, to, 0, LARGE, 0);
            from.post(AmPacket.ADD, to, LARGE - Long.BYTES, 0, 0);
            from.sendOne(to);
            to.sendOne(from);
            End closing = status == Status.REMOTE_ACCESS ? to : from;
            closing.regions.remove(closing.key);
            from.converse(to);
            assertThat(from.channel.requester.failure().status()).isEqualTo(status);
            assertThat(from.channel.requester.done()).isEqualTo(1);
            assertThat(from.count(2)).isEqualTo(AmPacket.MAX_PAYLOAD_BYTES);
        }
    }

    @Test
    void aFencedPutWaitsForALongGetOfTheSameBytes() {
        End from = new End(LARGE, Access.NONE, 1);
        End to = new End(LARGE, Access.ALL, 2);
        from.post(AmPacket.GET, to, 0, LARGE, 0);
        from.channel.requester.writeInline(from.written, 0x0303030303030303L);
        from.post(
                AmPacket.PUT | AmRequester.INLINE | AmRequester.FENCED, to, LARGE - Long.BYTES, Long.BYTES, Long.BYTES);
        from.converse(to);
        assertThat(from.channel.requester.done()).isEqualTo(2);
        assertThat(from.count(2)).isEqualTo(LARGE);
        assertThat(to.count(3)).isEqualTo(Long.BYTES);
    }

    @Test
    void aLostPacketEndsTheChannel() {
        End from = new End(64, Access.NONE, 1);
        End to = new End(64, Access.ALL, 2);
        from.post(AmPacket.PUT, to, 0, 8, 8);
        from.channel.fill(from.packet, 0);
        from.post(AmPacket.PUT, to, 8, 8, 8);
        from.sendOne(to);
        assertThat(to.channel.hasEnded()).isTrue();
        assertThat(to.count(1)).isZero();
    }

    @Property(seed = "3", tries = 3000)
    void aDamagedPacketTouchesNothingOutsideTheRegion(@ForAll long seed) {
        Random random = new Random(seed);
        End from = new End(16 * 1024, Access.ALL, 1);
        End to = new End(16 * 1024, Access.ALL, 2);
        to.post(AmPacket.GET, from, 0, 64, 0);
        to.sendOne(from);
        from.post(AmPacket.PUT, to, 0, 100, 100);
        from.post(AmPacket.PUT, to, 4096, 12 * 1024, 12 * 1024);
        from.post(AmPacket.SEND | AmRequester.INLINE, to, 0, 16, 16);
        for (int kind = AmPacket.GET; kind <= AmPacket.FETCH_SWAP; kind++) {
            from.post(kind, to, 16 * 1024 - 8, 8, 1);
        }
        from.channel.fill(from.packet, 0);
        for (int damage = random.nextInt(1, 4); damage > 0; damage--) {
            long at = from.packet.header() + random.nextLong(from.packet.headerBytes() - Long.BYTES);
            switch (random.nextInt(3)) {
                case 0 -> RawMemory.setByte(at, RawMemory.getByte(at) ^ 1 << random.nextInt(8));
                case 1 -> RawMemory.setByte(at, random.nextInt());
                default -> RawMemory.setLong(at & ~3, random.nextBoolean() ? Long.MAX_VALUE : -random.nextInt(9));
            }
        }
        long cut = random.nextInt(4) == 0 ? random.nextLong(from.packet.headerBytes() - AmPacket.HEAD_BYTES) : 0;
        to.channel.onPacket(
                from.packet.header(),
                from.packet.headerBytes() - cut,
                from.packet.payload(),
                from.packet.payloadBytes());
        for (int packets = 0; packets < 4 && to.channel.hasOutput(); packets++) {
            to.sendOne(from);
        }
        MemorySegment zeros = MemorySegment.ofArray(new byte[GUARD]);
        for (End end : List.of(from, to)) {
            assertThat(end.all.asSlice(0, GUARD).mismatch(zeros)).isEqualTo(-1);
            assertThat(end.all.asSlice(GUARD + end.memory.byteSize()).mismatch(zeros))
                    .isEqualTo(-1);
        }
    }
}
