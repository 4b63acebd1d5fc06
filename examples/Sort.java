import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SymmetricLongs;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * Sorts a file's lines by their bytes, as {@code LC_ALL=C sort} does: {@code ./gda run -n 4 examples/Sort.java IN OUT}.
 *
 * <p>A sample sort. Each PE reads a share of the file and puts every line into the inbox of the PE that owns the line's
 * range. Then each sorts its inbox and writes its part of the output.
 */
public class Sort {
    /** The bytes of a text from start to end, without the line feed. */
    record Line(MemorySegment text, long start, long end) implements Comparable<Line> {
        MemorySegment bytes() {
            return text.asSlice(start, end - start);
        }

        @Override
        public int compareTo(Line other) {
            long at = MemorySegment.mismatch(text, start, end, other.text, other.start, other.end);
            // Equal lines go by their place in the file, which spreads duplicates over the PEs.
            return at < 0 ? Long.compare(start, other.start) : byteAt(at) - other.byteAt(at);
        }

        private int byteAt(long at) {
            return start + at == end ? -1 : Byte.toUnsignedInt(text.get(JAVA_BYTE, start + at));
        }
    }

    public static void main(String[] args) throws IOException {
        if (args.length != 2 || !Files.exists(Path.of(args[0])) || Files.isDirectory(Path.of(args[0]))) {
            throw new IllegalArgumentException("Give two files, IN and OUT; IN must exist, and every PE must see it");
        }
        try (Shmem shmem = Shmem.init();
                Arena arena = Arena.ofShared();
                FileChannel out = FileChannel.open(Path.of(args[1]), CREATE, WRITE)) {
            int me = shmem.myPe(), n = shmem.nPes();
            MemorySegment file = read(shmem, Path.of(args[0]), arena);
            List<MemorySegment> outboxes = outboxes(file, me, n, arena);

            // Claim room in every inbox: a fetch-and-add on the owner's counter gives the place.
            SymmetricLongs claimed = shmem.mallocLongs(1);
            long[] place = new long[n];
            for (int pe = 0; pe < n; pe++) {
                place[pe] = claimed.atomicFetchAdd(pe, 0, outboxes.get(pe).byteSize());
            }
            shmem.barrierAll();

            // The counters now tell how large the inboxes are, and where each PE's output starts.
            long largest = 0;
            long[] outputAt = new long[n + 1];
            for (int pe = 0; pe < n; pe++) {
                long size = claimed.get(pe, 0);
                largest = Math.max(largest, size);
                outputAt[pe + 1] = outputAt[pe] + size;
            }

            MemorySegment inbox = shmem.malloc(largest);
            for (int pe = 0; pe < n; pe++) {
                shmem.putNbi(
                        inbox, place[pe], outboxes.get(pe), 0, outboxes.get(pe).byteSize(), pe);
            }
            shmem.barrierAll();

            // Nobody reads the input any more, so OUT may be the same file.
            List<byte[]> lines = lines(inbox, 0, outputAt[me + 1] - outputAt[me]).stream()
                    .map(line -> line.bytes().toArray(JAVA_BYTE))
                    .sorted(Arrays::compareUnsigned)
                    .toList();
            write(lines, out.truncate(outputAt[n]).position(outputAt[me]));
        }
    }

    /** Maps an ordinary file. A pipe or a file of /proc has no size, so PE 0 reads it and passes it on. */
    static MemorySegment read(Shmem shmem, Path path, Arena arena) throws IOException {
        boolean sized = Files.isRegularFile(path) && path.toFile().getTotalSpace() > 0;
        if (shmem.world().allReduce(sized ? 1 : 0, ReduceOp.AND) == 1) {
            try (FileChannel in = FileChannel.open(path)) {
                return in.map(FileChannel.MapMode.READ_ONLY, 0, in.size(), arena);
            }
        }
        byte[] bytes = shmem.myPe() == 0 ? Files.readAllBytes(path) : new byte[0];
        MemorySegment text = shmem.malloc(shmem.world().allReduce(bytes.length, ReduceOp.MAX));
        shmem.world().broadcast(text, text.copyFrom(MemorySegment.ofArray(bytes)), 0);
        return text;
    }

    /** Returns, for each PE, the lines of this PE's share that fall in that PE's range, each with its line feed. */
    static List<MemorySegment> outboxes(MemorySegment file, int me, int n, Arena arena) {
        List<Line> splitters = splitters(file, n);
        List<Line> share = lines(file, file.byteSize() * me / n, file.byteSize() * (me + 1) / n);
        int[] owner = new int[share.size()];
        long[] left = new long[n];
        for (int i = 0; i < owner.length; i++) {
            int found = Collections.binarySearch(splitters, share.get(i));
            owner[i] = found < 0 ? -found - 1 : found;
            left[owner[i]] += share.get(i).bytes().byteSize() + 1;
        }
        List<MemorySegment> outboxes = new ArrayList<>();
        for (long size : left) {
            outboxes.add(arena.allocate(size));
        }
        for (int i = owner.length - 1; i >= 0; i--) {
            MemorySegment line = share.get(i).bytes();
            left[owner[i]] -= line.byteSize() + 1;
            outboxes.get(owner[i]).asSlice(left[owner[i]]).copyFrom(line).set(JAVA_BYTE, line.byteSize(), (byte) '\n');
        }
        return outboxes;
    }

    /** Returns up to n - 1 lines that cut the sorted file into even ranges. Every PE takes the same sample. */
    static List<Line> splitters(MemorySegment file, int n) {
        int samples = 256 * n;
        List<Line> sample = new ArrayList<>();
        for (long i = 0, at = 0; i < samples; i++) {
            at = startOfLine(file, Math.max(at, file.byteSize() * i / samples));
            sample.addAll(lines(file, at, Math.min(at + 1, file.byteSize())));
            at = sample.isEmpty() ? at : Math.max(at, sample.getLast().end());
        }
        Collections.sort(sample);
        List<Line> splitters = new ArrayList<>();
        for (int pe = 1; pe < n && !sample.isEmpty(); pe++) {
            splitters.add(sample.get((int) ((long) sample.size() * pe / n)));
        }
        return splitters;
    }

    /** Returns the lines that start at or after {@code from} and before {@code to}. */
    static List<Line> lines(MemorySegment text, long from, long to) {
        List<Line> lines = new ArrayList<>();
        for (long at = startOfLine(text, from); at < to; at = lines.getLast().end() + 1) {
            lines.add(new Line(text, at, endOfLine(text, at)));
        }
        return lines;
    }

    static long startOfLine(MemorySegment text, long notBefore) {
        return notBefore == 0 ? 0 : endOfLine(text, notBefore - 1) + 1;
    }

    static long endOfLine(MemorySegment text, long at) {
        while (at < text.byteSize() && text.get(JAVA_BYTE, at) != '\n') {
            at++;
        }
        return at;
    }

    static void write(List<byte[]> lines, FileChannel out) throws IOException {
        OutputStream stream = new BufferedOutputStream(Channels.newOutputStream(out), 1 << 16);
        for (byte[] line : lines) {
            stream.write(line);
            stream.write('\n');
        }
        stream.flush();
    }
}
