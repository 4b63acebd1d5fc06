package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.atomics.AtomicMessages;
import dev.gda.proxy.device.ProxyQueuePair;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A proxy that emulates atomics, connected to a bare queue pair on which the test sends what it likes. */
class MessageFuzzTest {
    private static final String DIALECT = "shm with emulated atomics";

    private final Random random = new Random(Fuzz.SEED);
    private final Rig rig = new Rig(true);
    private final Device bare = Nic.shm();

    @AfterEach
    void theProxyStillWorks() {
        try (rig;
                bare) {
            long before = rig.word(0);
            assertThat(rig.connect().atomicFetchAdd(rig.address, rig.key, 1, Post.DEFAULT))
                    .isEqualTo(before);
            assertThat(rig.word(0)).isEqualTo(before + 1);
        }
    }

    @Test
    void anAtomicIsAppliedOnlyToAnAlignedWordOfItsRegion() {
        ByteBuffer model = ByteBuffer.allocate(Rig.BYTES).order(LITTLE_ENDIAN);
        Set<String> seen = new HashSet<>();
        for (int done = 0; done < Fuzz.CASES; ) {
            try (Wire wire = new Wire(rig.far, rig.near)) {
                String outcome = "applied";
                for (long applied = 0; outcome.equals("applied"); applied++, done++) {
                    int kind = random.nextInt(12) == 0 ? 7 + random.nextInt(250) & 0xff : 1 + random.nextInt(4);
                    int bytes = random.nextInt(12) == 0 ? random.nextInt(32) : 32;
                    int place = Fuzz.place(random, 8) & -8;
                    long compare = random.nextBoolean() ? model.getLong(place) : 1;
                    ByteBuffer message = words(token(rig.target), rig.address + place, random.nextLong(), compare);
                    if (random.nextBoolean()) {
                        Fuzz.damage(random, message, 8 * random.nextInt(3));
                    }
                    String name = "seed " + Fuzz.SEED + ", kind " + kind + ", "
                            + HexFormat.of().formatHex(message.array(), 0, bytes);
                    long at = message.getLong(8) - rig.address;

                    wire.send(AtomicMessages.RESERVED + kind, message, bytes);

                    if (kind < 1 || kind > 4 || bytes != 32) {
                        outcome = "junk";
                        wire.awaitFailure("bytes of kind");
                    } else if (message.getLong(0) != token(rig.target) || !Fuzz.inRegion(at, 8) || at % 8 != 0) {
                        long refusal = message.getLong(0) == token(rig.target) && Fuzz.inRegion(at, 8) ? 2 : 1;
                        outcome = "refusal " + refusal;
                        assertThat(wire.receive()).as(name).containsExactly(applied, 0L, 0L, refusal);
                        // A signal behind a refused atomic must not be applied either.
                        wire.send(AtomicMessages.ADD, words(token(rig.target), rig.address, 1, 0), 32);
                        wire.send(AtomicMessages.RESERVED, message, 0);
                        wire.awaitFailure("bytes of kind");
                    } else {
                        long old = model.getLong((int) at);
                        long operand = message.getLong(16);
                        model.putLong((int) at, kind <= 2 ? old + operand : old == compare ? operand : old);
                        assertThat(wire.receive())
                                .as(name)
                                .containsExactly(applied + 1, kind % 2 == 0 ? old : 0, 0L, 0L);
                    }
                    seen.add(outcome);
                    assertThat(rig.target.segment().mismatch(MemorySegment.ofArray(model.array())))
                            .as(name)
                            .isNegative();
                }
            }
        }
        assertThat(seen).containsOnly("applied", "junk", "refusal 1", "refusal 2");
    }

    @Test
    void aRegionWithoutTheRightOrThatWasClosedIsRefused() {
        MemorySegment words = Arena.ofAuto().allocate(16, 8);
        Region plain = rig.far.register(words.asSlice(0, 8), Set.of(Access.READ, Access.WRITE));
        Region closed = rig.far.register(words.asSlice(8, 8), Access.ALL);
        List<ByteBuffer> messages =
                List.of(words(token(plain), plain.address(), 1, 0), words(token(closed), closed.address(), 1, 0));
        closed.close();
        for (ByteBuffer message : messages) {
            try (Wire wire = new Wire(rig.far, rig.near)) {
                wire.send(AtomicMessages.FETCH_ADD, message, 32);
                assertThat(wire.receive()).containsExactly(0L, 0L, 0L, 1L);
            }
        }
        assertThat(words.toArray(JAVA_LONG)).containsOnly(0);
        assertThat(rig.far.counters().errors()).isEqualTo(2);
    }

    @Test
    void aFetchEndsWithItsRepliesValueOrAnErrorAndNeverWithZero() {
        Set<String> seen = new HashSet<>();
        for (int done = 0; done < Fuzz.CASES / 4; done++) {
            try (Wire wire = new Wire(rig.near, rig.far)) {
                MemorySegment results = rig.source.segment().asSlice(0, 16).fill((byte) -1);
                for (long at = results.address(); at < results.address() + 16; at += 8) {
                    wire.proxied.tryAtomicFetchAdd(at, rig.source.key(), rig.address, rig.key, 1, Post.DEFAULT, 0);
                    wire.receive();
                }
                ByteBuffer reply = words(random.nextInt(3), 42, 0, random.nextInt(4) == 0 ? 1 + random.nextInt(3) : 0);
                if (random.nextBoolean()) {
                    Fuzz.damage(random, reply, 8 * random.nextInt(4));
                }
                long applied = reply.getLong(0);
                long refusal = reply.getLong(24);
                boolean valid =
                        (applied == 0 || applied == 1) && reply.getLong(16) == 0 && refusal >= 0 && refusal <= 3;

                wire.send(AtomicMessages.REPLY, reply, 32);

                if (valid && refusal != 0) {
                    seen.add("refused");
                    assertThatThrownBy(wire.proxied::quiet).isInstanceOf(PostFailedException.class);
                } else {
                    seen.add(valid ? "answered" : "junk");
                    if (valid) {
                        wire.send(AtomicMessages.REPLY, words(3, 0, 0, 0), 32);
                    }
                    assertThatThrownBy(wire.proxied::quiet).hasMessageContaining("The proxy got a reply");
                }
                assertThat(results.toArray(JAVA_LONG))
                        .as("seed %d, %s", Fuzz.SEED, HexFormat.of().formatHex(reply.array()))
                        .containsExactly(valid && applied == 1 ? reply.getLong(8) : -1, -1);
            }
        }
        assertThat(seen).containsOnly("answered", "refused", "junk");
    }

    @Test
    void moreMessagesThanTheInboxHoldsFailOnlyThatQueuePair() {
        try (Wire wire = new Wire(rig.far, rig.near)) {
            for (int message = 0; message <= 64; message++) {
                wire.send(message, words(0, 0, 0, 0), 8);
            }
            wire.awaitFailure("no room");
        }
    }

    @Test
    void aPeerThatGoesWithoutReplyingEndsTheWait() {
        try (Wire wire = new Wire(rig.near, rig.far)) {
            wire.proxied.atomicAdd(rig.address, rig.key, 1, Post.DEFAULT);
            wire.receive();
            Rig.eventually(() -> rig.near.counters().commands() == 1);
            wire.raw.close();
            assertThatThrownBy(wire.proxied::quiet).isInstanceOf(PeerFailedException.class);
        }
    }

    private long token(Region region) {
        return ((WrappingDevice) rig.near)
                .targets
                .imports
                .find(
                        ((WrappingDevice) rig.far).instance(),
                        rig.near.importRegion(region.descriptor()).key())
                .token();
    }

    private static ByteBuffer words(long... words) {
        ByteBuffer bytes = ByteBuffer.allocate(32).order(LITTLE_ENDIAN);
        bytes.asLongBuffer().put(words);
        return bytes;
    }

    private final class Wire implements AutoCloseable {
        final QueuePair proxied;
        final QueuePair raw = bare.createQueuePair();

        /** Connects {@code proxy} to a bare queue pair that passes for one of {@code impersonated}. */
        Wire(ProxyDevice proxy, ProxyDevice impersonated) {
            proxied = proxy.createQueuePair();
            WireReader theirs = Descriptor.ENDPOINT.open(DIALECT, proxied.endpoint());
            theirs.getLong();
            theirs.getInt();
            raw.connect(theirs.getBytes());
            WireWriter ours = new WireWriter().putLong(((WrappingDevice) impersonated).instance());
            proxied.connect(Descriptor.ENDPOINT.seal(DIALECT, ours.putInt(64).putBytes(raw.endpoint())));
        }

        void send(int immediate, ByteBuffer payload, int bytes) {
            raw.send(immediate, MemorySegment.ofArray(payload.array()), 0, bytes, Post.DEFAULT);
        }

        List<Long> receive() {
            List<Long> words = new ArrayList<>();
            Rig.eventually(() -> raw.receive(1, (_, buffer, offset, bytes) -> {
                        for (int at = 0; at < bytes; at += 8) {
                            words.add(buffer.get(JAVA_LONG_UNALIGNED, offset + at));
                        }
                    })
                    == 1);
            return words;
        }

        void awaitFailure(String message) {
            BatchedQueuePair link = ((ProxyQueuePair) proxied).link;
            Rig.eventually(() -> link.failure() != null);
            assertThat(link.failure()).isInstanceOf(GdaException.class).hasMessageContaining(message);
        }

        @Override
        public void close() {
            proxied.close();
            raw.close();
        }
    }
}
