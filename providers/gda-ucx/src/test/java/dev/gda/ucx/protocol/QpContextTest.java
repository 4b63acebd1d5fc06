package dev.gda.ucx.protocol;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.os.Libc;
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
    private static final int MID_PAGE = 1024;
    private static final int LARGE = 3 * AmPacket.MAX_PAYLOAD_BYTES;

    private static final class End {
        final AccessControl regions = new AccessControl();
        final QpContext channel = new QpContext(regions, QueuePairOptions.DEFAULT);
        final AmPacket packet = new AmPacket(AmPacket.MAX_HEADER_BYTES);
        final ReceivedPacket received = new ReceivedPacket();
        final MemorySegment all;
        final MemorySegment memory;
        final int key;
        long written;

        End(int bytes, Set<Access> rights, int fill) {
            all = Arena.ofAuto().allocate(bytes + 2 * GUARD + MID_PAGE, GUARD).asSlice(MID_PAGE);
            memory = all.asSlice(GUARD, bytes).fill((byte) fill);
            key = regions.add(new LocalMemory(memory, rights));
            channel.requester.allowMessages(1);
        }

        void post(int options, End to, long offset, long first, long second) {
            post(options, 0, to, offset, first, second);
        }

        void post(int options, long localOffset, End to, long offset, long first, long second) {
            channel.requester.write(
                    written++,
                    options | AmRequester.WANTS_ANSWER,
                    memory.address() + localOffset,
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
            deliver(to, packet.headerBytes());
        }

        void deliver(End to, long headerBytes) {
            assertThat(to.received.read(packet.header(), headerBytes, packet.payload(), packet.payloadBytes()))
                    .isTrue();
            to.channel.onPacket(to.received);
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
        from.post(
                AmPacket.PUT | AmRequester.WORD | AmRequester.FENCED,
                to,
                LARGE - Long.BYTES,
                Long.BYTES,
                0x0303030303030303L);
        from.converse(to);
        assertThat(from.channel.requester.done()).isEqualTo(2);
        assertThat(from.count(2)).isEqualTo(LARGE);
        assertThat(to.count(3)).isEqualTo(Long.BYTES);
    }

    /** Overlapping pieces of every kind of size, from near the starts of pages, land as if copied one by one. */
    @Property(seed = "5", tries = 60)
    void mixedTransfersLandInOrder(@ForAll long seed, @ForAll boolean gets) {
        Random random = new Random(seed);
        End from = new End(LARGE, Access.NONE, 1);
        End to = new End(LARGE, Access.ALL, 2);
        MemorySegment source = (gets ? to : from).memory;
        MemorySegment dest = (gets ? from : to).memory;
        byte[] noise = new byte[LARGE];
        random.nextBytes(noise);
        source.copyFrom(MemorySegment.ofArray(noise));
        byte[] expected = dest.toArray(JAVA_BYTE);
        int[] limits = {9, 200, 1024, 9 << 10, 33 << 10, LARGE / 2};
        int kinds = random.nextInt(1, limits.length + 1);
        for (int i = 0; i < QueuePairOptions.DEFAULT.depth(); i++) {
            int bytes = random.nextInt(limits[random.nextInt(kinds)]);
            int out = GUARD * random.nextInt(1, LARGE / 2 / GUARD) - MID_PAGE + random.nextInt(-40, 40);
            int in = random.nextInt(LARGE / 2);
            System.arraycopy(noise, out, expected, in, bytes);
            from.post(gets ? AmPacket.GET : AmPacket.PUT, gets ? in : out, to, gets ? out : in, bytes, bytes);
        }
        from.converse(to);
        assertThat(from.channel.requester.done()).isEqualTo(from.written);
        assertThat(dest.mismatch(MemorySegment.ofArray(expected))).isEqualTo(-1);
    }

    @Test
    void aPayloadNeverStartsAPage() {
        End from = new End(LARGE, Access.NONE, 1);
        End to = new End(LARGE, Access.ALL, 2);
        from.post(AmPacket.PUT, GUARD - MID_PAGE, to, 0, 64 << 10, 64 << 10);
        from.sendOne(to);
        assertThat(from.packet.payload() % GUARD).isBetween(32L, GUARD - 32L);
        assertThat(to.count(1)).isEqualTo(64 << 10);
    }

    @Test
    void getsBehindALongStreamWaitForCompanyAndStillComplete() {
        End from = new End(LARGE, Access.NONE, 1);
        End to = new End(LARGE, Access.ALL, 2);
        for (int i = 0; i < 100; i++) {
            from.post(AmPacket.GET, to, 0, 64 << 10, 0);
        }
        from.sendOne(to);
        from.post(AmPacket.GET, LARGE - 100, to, 0, 100, 0);
        assertThat(from.channel.hasOutput()).isFalse();
        while (to.channel.hasOutput()) {
            to.sendOne(from);
            if (from.channel.hasOutput()) {
                from.sendOne(to);
            }
        }
        assertThat(from.channel.requester.done()).isEqualTo(from.written);
        assertThat(from.count(2)).isEqualTo((64 << 10) + 100);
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
        from.post(AmPacket.PUT | AmRequester.WORD, to, 16 * 1024 - 8, 8, 1);
        for (int kind = AmPacket.GET; kind <= AmPacket.FETCH_SWAP; kind++) {
            from.post(kind, to, 16 * 1024 - 8, 8, 1);
        }
        from.channel.fill(from.packet, 0);
        MemorySegment header = Libc.memoryAt(from.packet.header(), from.packet.headerBytes());
        for (int damage = random.nextInt(1, 4); damage > 0; damage--) {
            long at = random.nextLong(header.byteSize() - Long.BYTES);
            switch (random.nextInt(3)) {
                case 0 -> header.set(JAVA_BYTE, at, (byte) (header.get(JAVA_BYTE, at) ^ 1 << random.nextInt(8)));
                case 1 -> header.set(JAVA_BYTE, at, (byte) random.nextInt());
                default ->
                    header.set(
                            JAVA_LONG_UNALIGNED, at & ~3, random.nextBoolean() ? Long.MAX_VALUE : -random.nextInt(9));
            }
        }
        long cut = random.nextInt(4) == 0 ? random.nextLong(header.byteSize() - AmPacket.HEAD_BYTES) : 0;
        from.deliver(to, header.byteSize() - cut);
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
