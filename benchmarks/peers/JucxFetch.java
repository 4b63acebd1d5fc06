import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.Locale;
import org.openucx.jucx.ucp.*;

/**
 * The work and the timing method of gda perf's block_fetch, on JUCX: scattered blocks of a mapped 64 MiB file, eight
 * gets outstanding. The client starts the server as a second process. Both spin, which is JUCX at its fastest.
 */
public class JucxFetch {
    static final long FILE_BYTES = 64 << 20;
    static final int SLOTS = 8;

    static final UcpContext context = new UcpContext(new UcpParams().requestRmaFeature());
    static final UcpWorker worker = context.newWorker(new UcpWorkerParams());

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            serve();
        }
        Process server = new ProcessBuilder(
                        ProcessHandle.current().info().command().orElseThrow(),
                        "--enable-native-access=ALL-UNNAMED",
                        "-cp",
                        System.getProperty("java.class.path"),
                        "JucxFetch",
                        "serve")
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        try {
            String[] offer = server.inputReader().readLine().split(" ");
            UcpEndpoint endpoint = worker.newEndpoint(new UcpEndpointParams().setUcpAddress(decode(offer[0])));
            UcpRemoteKey key = endpoint.unpackRemoteKey(decode(offer[1]));
            for (long bytes : new long[] {64 << 10, 1 << 20}) {
                new Client(endpoint, key, Long.parseLong(offer[2]), bytes).measure();
            }
        } finally {
            server.destroyForcibly().waitFor();
        }
    }

    static void serve() throws Exception {
        Path path = Files.createTempFile("jucx-blocks", "");
        MemorySegment words = Arena.ofAuto().allocate(FILE_BYTES, 4096);
        for (long at = 0; at < FILE_BYTES; at += Long.BYTES) {
            words.set(JAVA_LONG, at, at);
        }
        MemorySegment file;
        try (FileChannel channel = FileChannel.open(path, READ, WRITE)) {
            Files.delete(path);
            for (long at = 0; at < FILE_BYTES; ) {
                at += channel.write(words.asSlice(at, Math.min(1 << 20, FILE_BYTES - at)).asByteBuffer());
            }
            file = channel.map(FileChannel.MapMode.READ_ONLY, 0, FILE_BYTES, Arena.global());
        }
        UcpMemory memory = context.memoryMap(new UcpMemMapParams().setAddress(file.address()).setLength(FILE_BYTES));
        System.out.println(encode(worker.getAddress()) + " " + encode(memory.getRemoteKeyBuffer()) + " " + file.address());
        Thread.ofPlatform().start(() -> {
            IO.readln(); // returns when the client has gone
            Runtime.getRuntime().halt(0);
        });
        while (true) {
            worker.progress();
        }
    }

    static class Client {
        final UcpEndpoint endpoint;
        final UcpRemoteKey key;
        final long file;
        final long bytes;
        final MemorySegment slots;
        long seed;

        Client(UcpEndpoint endpoint, UcpRemoteKey key, long file, long bytes) {
            this.endpoint = endpoint;
            this.key = key;
            this.file = file;
            this.bytes = bytes;
            this.slots = Arena.global().allocate(SLOTS * bytes, 4096);
        }

        void measure() throws Exception {
            for (long start = System.nanoTime(); System.nanoTime() - start < 1_000_000_000; ) {
                repeat(SLOTS);
            }
            long count = SLOTS;
            while (repeat(count) < 5_000_000) {
                count *= 2;
            }
            long[] times = new long[7];
            for (int i = 0; i < times.length; i++) {
                times[i] = repeat(count);
            }
            Arrays.sort(times);
            System.out.printf(Locale.ROOT, "block_fetch\t%d\t%.3f\tGB/s\tJUCX%n", bytes, (double) count * bytes / times[3]);
        }

        long repeat(long count) throws Exception {
            seed++;
            slots.fill((byte) -1);
            UcpRequest[] ring = new UcpRequest[SLOTS];
            long start = System.nanoTime();
            for (long fetch = 0; fetch < count + SLOTS; fetch++) {
                int slot = (int) (fetch % SLOTS);
                if (fetch >= SLOTS) {
                    worker.progressRequest(ring[slot]);
                }
                if (fetch < count) {
                    ring[slot] = endpoint.getNonBlocking(file + offset(fetch), key, slots.address() + slot * bytes, bytes, null);
                }
            }
            long nanos = System.nanoTime() - start;
            for (int slot = 0; slot < SLOTS; slot++) {
                long first = offset(count - SLOTS + slot);
                for (long at = 0; at < bytes; at += Long.BYTES) {
                    if (slots.get(JAVA_LONG, slot * bytes + at) != first + at) {
                        throw new IllegalStateException("Wrong data");
                    }
                }
            }
            return nanos;
        }

        long offset(long fetch) {
            return (SLOTS * 127 * seed + fetch) * 37 % (FILE_BYTES / bytes) * bytes;
        }
    }

    static String encode(ByteBuffer buffer) {
        return Base64.getEncoder().encodeToString(MemorySegment.ofBuffer(buffer).toArray(JAVA_BYTE));
    }

    static ByteBuffer decode(String text) {
        byte[] bytes = Base64.getDecoder().decode(text);
        return ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
    }
}
