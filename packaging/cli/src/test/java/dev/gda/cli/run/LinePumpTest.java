package dev.gda.cli.run;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PipedInputStream;
import java.io.PipedOutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;

class LinePumpTest {
    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private final LineSink sink = new Terminal(out, out).out();

    @Test
    void passesAnyBytesUnchangedAndCutsOnlyAtLineEnds() throws InterruptedException {
        byte[] bytes = new byte[1 << 20];
        new Random(1).nextBytes(bytes);
        List<Byte> lastBytes = new ArrayList<>();
        drain(new ByteArrayInputStream(bytes), (rank, piece, length) -> {
            lastBytes.add(piece[length - 1]);
            sink.write(rank, piece, length);
        });
        assertThat(out.toByteArray()).isEqualTo(bytes);
        assertThat(lastBytes.subList(0, lastBytes.size() - 1)).isNotEmpty().containsOnly((byte) '\n');
    }

    @Test
    void anEndlessLineIsNotKeptWhole() throws InterruptedException {
        List<Integer> lengths = new ArrayList<>();
        drain(new ByteArrayInputStream(new byte[LinePump.LONGEST_LINE + (1 << 20)]), (_, _, n) -> lengths.add(n));
        assertThat(lengths).hasSize(2);
        assertThat(lengths.get(0) + lengths.get(1)).isEqualTo(LinePump.LONGEST_LINE + (1 << 20));
    }

    @Test
    void aSlowReaderLosesNothingAndAPipeLeftOpenHangsNothing() throws Exception {
        try (PipedOutputStream rank = new PipedOutputStream()) {
            InputStream pipe = new PipedInputStream(rank);
            rank.write("line\nunfinished".getBytes(ISO_8859_1));
            drain(pipe, (writer, bytes, length) -> {
                LockSupport.parkNanos(bytes[0] == 'l' ? 1_200_000_000 : 0);
                sink.write(writer, bytes, length);
            });
            assertThat(out.toString(ISO_8859_1)).isEqualTo("line\nunfinished");
        }
    }

    @Test
    void anotherWriterStartsOnANewLine() throws IOException {
        sink.write(0, new byte[] {'a'}, 1);
        sink.write(0, new byte[] {'b'}, 1);
        sink.println("c");
        assertThat(out.toString(ISO_8859_1)).isEqualTo("ab\nc\n");
    }

    private static void drain(InputStream in, LineSink target) throws InterruptedException {
        new LinePump(0, in, target, true, Assertions::fail).start().drain();
    }
}
