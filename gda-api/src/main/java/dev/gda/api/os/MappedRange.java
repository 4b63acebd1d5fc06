package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.gda.api.GdaException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Addresses of this process, from {@code start} up to {@code end}, that show a file from {@code offset} on. */
record MappedRange(long start, long end, long offset, long inode) {
    static final String MAPS = "/proc/self/maps";

    // struct procmap_query, in words.
    private static final long PROCMAP_QUERY = 0xc0686611L;
    private static final int QUERY_WORDS = 13;
    private static final int FLAGS = 1;
    private static final int ADDRESS = 2;
    private static final int START = 3;
    private static final int END = 4;
    private static final int OFFSET = 7;
    private static final int INODE = 8;
    private static final int NEXT_FILE_MAPPING = 0x30;

    /** Returns those that overlap a range. Linux 6.11 and later answer without listing all the others. */
    static List<MappedRange> within(long start, long end) {
        try (Arena arena = Arena.ofConfined()) {
            int maps = Libc.call("open", arena.allocateFrom(MAPS).address(), Libc.NONBLOCK_AND_CLOEXEC);
            if (maps < 0) {
                throw unreadable(Libc.describe(maps));
            }
            MemorySegment query = arena.allocate(JAVA_LONG, QUERY_WORDS);
            query.setAtIndex(JAVA_LONG, 0, query.byteSize());
            query.setAtIndex(JAVA_LONG, FLAGS, NEXT_FILE_MAPPING);
            List<MappedRange> found = new ArrayList<>();
            int result = 0;
            for (long at = start; at < end; at = query.getAtIndex(JAVA_LONG, END)) {
                query.setAtIndex(JAVA_LONG, ADDRESS, at);
                result = Libc.call("ioctl", maps, PROCMAP_QUERY, query.address());
                long[] words = query.toArray(JAVA_LONG);
                if (result < 0 || words[START] >= end) {
                    break;
                }
                found.add(new MappedRange(words[START], words[END], words[OFFSET], words[INODE]));
            }
            Libc.call("close", maps);
            return result == 0 || result == -Libc.ENOENT ? found : listed(start, end);
        }
    }

    static boolean isSurelyNone(long start, long end) {
        try {
            return within(start, end).isEmpty();
        } catch (GdaException unknown) {
            return false;
        }
    }

    /** As {@link #within}, from lines of the form "start-end rights offset device inode name". */
    static List<MappedRange> listed(long start, long end) {
        try (Stream<String> lines = Files.lines(Path.of(MAPS), ISO_8859_1)) {
            return lines.map(line -> line.split(" ", 6))
                    .map(MappedRange::parse)
                    .takeWhile(range -> Long.compareUnsigned(range.start, end) < 0)
                    .filter(range -> range.inode != 0 && range.end > start)
                    .toList();
        } catch (IOException | UncheckedIOException e) {
            throw unreadable(e.toString());
        }
    }

    private static MappedRange parse(String[] fields) {
        String[] bounds = fields[0].split("-", 2);
        return new MappedRange(
                Long.parseUnsignedLong(bounds[0], 16),
                Long.parseUnsignedLong(bounds[1], 16),
                Long.parseUnsignedLong(fields[2], 16),
                Long.parseUnsignedLong(fields[4]));
    }

    private static GdaException unreadable(String why) {
        return new GdaException("Cannot tell from " + MAPS + " whether memory is a mapped file: " + why
                + ". Raise 'ulimit -n', or mount /proc.");
    }
}
