package dev.gda.cli.perf.work;

import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/** {@link Blocks} over a socket: pipelined requests, {@code transferTo} at the server, and reads into direct memory. */
public final class NioBlocks implements AutoCloseable {
    private static final int REQUEST_BYTES = 2 * Long.BYTES;

    private final SocketChannel socket;
    private final ByteBuffer requests = ByteBuffer.allocateDirect(Blocks.SLOTS * REQUEST_BYTES);

    public NioBlocks(InetSocketAddress server) throws IOException {
        socket = SocketChannel.open(server).setOption(StandardSocketOptions.TCP_NODELAY, true);
    }

    /** Serves one client until it leaves. */
    public static void serve(ServerSocketChannel listener, FileChannel file) throws IOException {
        try (SocketChannel client = listener.accept().setOption(StandardSocketOptions.TCP_NODELAY, true)) {
            ByteBuffer in = ByteBuffer.allocateDirect(Blocks.SLOTS * REQUEST_BYTES);
            while (client.read(in) >= 0) {
                for (in.flip(); in.remaining() >= REQUEST_BYTES; ) {
                    long at = in.getLong();
                    for (long end = at + in.getLong(); at < end; ) {
                        at += file.transferTo(at, end - at, client);
                    }
                }
                in.compact();
            }
        }
    }

    public void fetch(Blocks blocks, long count) {
        ByteBuffer slots = blocks.slots.asByteBuffer();
        try {
            long asked = 0;
            for (long fetch = 0; fetch < count; fetch++) {
                for (requests.clear(); asked < Math.min(count, fetch + Blocks.SLOTS); asked++) {
                    requests.putLong(blocks.fileOffset(asked)).putLong(blocks.bytes);
                }
                for (requests.flip(); requests.hasRemaining(); ) {
                    socket.write(requests);
                }
                int slot = (int) blocks.slotOffset(fetch);
                for (slots.limit(slot + (int) blocks.bytes).position(slot); slots.hasRemaining(); ) {
                    if (socket.read(slots) < 0) {
                        throw new EOFException("The server has gone");
                    }
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
