package dev.gda.proxy;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.QueuePairOptions;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Damaged commands against a model of the documented format: each does just what the model does, or fails whole. */
class CommandFuzzTest {
    private static final int[] WORDS = {8, 8, 8, 8, 16, 16, 24, 32, 80, 88, 96, 104, 112};

    private final Random random = new Random(Fuzz.SEED);
    private final ByteBuffer source = ByteBuffer.allocate(Rig.BYTES).order(LITTLE_ENDIAN);
    private final ByteBuffer target = ByteBuffer.allocate(Rig.BYTES).order(LITTLE_ENDIAN);

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCommandDoesWhatItSaysOrNothing(boolean emulate) {
        Set<CommandError> seen = EnumSet.noneOf(CommandError.class);
        int succeeded = 0;
        try (Rig rig = new Rig(emulate)) {
            random.nextBytes(source.array());
            rig.source.segment().copyFrom(MemorySegment.ofArray(source.array()));
            for (int done = 0; done < Fuzz.CASES; ) {
                Rig.Ends ends = rig.connect(QueuePairOptions.DEFAULT.withDepth(4));
                try (CommandRing ring = rig.near.attach(List.of(ends.near()), 2, 4)) {
                    for (boolean valid = true; valid; done++) {
                        ByteBuffer command = damagedCommand(rig);
                        String name =
                                "seed " + Fuzz.SEED + ", " + HexFormat.of().formatHex(command.array());
                        valid = applyToModel(command, rig);
                        long sequence = ring.producer().submit(command.array());
                        Rig.eventually(() -> Rig.acquire(ring.memory(), RingLayout.RING_ERROR) != 0
                                || Rig.acquire(ring.memory(), RingLayout.state(0)) == sequence);
                        if (valid) {
                            assertThat(Rig.acquire(ring.memory(), RingLayout.RING_ERROR))
                                    .as(name)
                                    .isZero();
                            ends.far().receive(1, (_, _, _, _) -> {});
                            succeeded++;
                        } else {
                            assertThatThrownBy(ring::check, name)
                                    .isInstanceOfSatisfying(CommandFailedException.class, failure -> {
                                        assertThat(failure.sequence()).as(name).isEqualTo(sequence);
                                        seen.add(failure.error());
                                    });
                        }
                        assertThat(difference(rig.source.segment(), source))
                                .as(name)
                                .isNegative();
                        assertThat(difference(rig.target.segment(), target))
                                .as(name)
                                .isNegative();
                    }
                }
                ends.near().close();
                ends.far().close();
            }
        }
        assertThat(succeeded).isGreaterThan(Fuzz.CASES / 4);
        assertThat(seen)
                .containsAll(EnumSet.complementOf(
                        EnumSet.of(CommandError.NO_ATOMICS, CommandError.FLUSHED, CommandError.CONNECTION)));
    }

    private ByteBuffer damagedCommand(Rig rig) {
        int operation = 1 + random.nextInt(7);
        boolean atomic = operation == 5 || operation == 6;
        int bytes = atomic ? 8 : random.nextInt(operation == 3 ? 49 : operation == 7 ? 33 : 3000);
        int alignment = atomic ? -8 : -1;
        int remote = Fuzz.place(random, bytes) & alignment;
        ByteBuffer command = ByteBuffer.allocate(128).order(LITTLE_ENDIAN);
        random.nextBytes(command.array());
        long header = RingLayout.header(operation, random.nextInt(8) & (atomic ? 7 : 6), 0, random.nextInt(5));
        command.putLong(8, header | (operation == 3 || operation == 7 ? RingLayout.inline(bytes) : 0))
                .putLong(16, rig.address + remote)
                .putInt(24, rig.key)
                .putInt(28, rig.source.key())
                .putLong(80, rig.source.address() + (Fuzz.place(random, bytes) & alignment))
                .putLong(88, bytes);
        if (atomic && random.nextBoolean()) {
            command.putLong(104, target.getLong(remote));
        }
        for (int damages = random.nextInt(3); damages > 0; damages--) {
            Fuzz.damage(random, command, WORDS[random.nextInt(WORDS.length)]);
        }
        return command;
    }

    /** Follows the tables of docs/proxy.md, by number, and returns whether the command is valid. */
    private boolean applyToModel(ByteBuffer command, Rig rig) {
        int operation = command.get(8);
        int flags = command.get(9) & 0xff;
        int inline = command.get(13) & 0xff;
        int longestInline = operation == 3 ? 48 : operation == 7 ? 32 : 0;
        boolean atomic = operation == 5 || operation == 6;
        if (operation < 1
                || operation > 7
                || (flags & ~(atomic ? 7 : 6)) != 0
                || command.getChar(10) != 0
                || command.get(12) != (longestInline > 0 ? (byte) 0xd1 : 0)
                || inline > longestInline
                || command.getChar(14) > 4) {
            return false;
        }
        long bytes = atomic ? 8 : operation == 3 ? inline : command.getLong(88);
        if (operation == 1 || operation == 7 || bytes == 0) {
            return true;
        }
        long remote = command.getLong(16) - rig.address;
        long local = command.getLong(80) - rig.source.address();
        boolean usesLocal = operation == 2 || operation == 4 || (flags & 1) != 0;
        if (command.getInt(24) != rig.key
                || !Fuzz.inRegion(remote, bytes)
                || (usesLocal && (command.getInt(28) != rig.source.key() || !Fuzz.inRegion(local, bytes)))
                || (atomic && (remote % 8 != 0 || (usesLocal && local % 8 != 0)))) {
            return false;
        }
        switch (operation) {
            case 2 -> target.put((int) remote, source, (int) local, (int) bytes);
            case 3 -> target.put((int) remote, command, 32, (int) bytes);
            case 4 -> source.put((int) local, target, (int) remote, (int) bytes);
            default -> {
                long old = target.getLong((int) remote);
                long operand = command.getLong(96);
                target.putLong(
                        (int) remote, operation == 5 ? old + operand : old == command.getLong(104) ? operand : old);
                if (usesLocal) {
                    source.putLong((int) local, old);
                }
            }
        }
        return true;
    }

    private static long difference(MemorySegment memory, ByteBuffer model) {
        return memory.mismatch(MemorySegment.ofArray(model.array()));
    }
}
