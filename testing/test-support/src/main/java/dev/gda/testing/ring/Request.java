package dev.gda.testing.ring;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.ring.Ring;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** The inputs of a row of send vectors, which all families name alike. */
public final class Request {
    /** So shallow that it fits any ring, and still leaves a first post unsignalled. */
    public static final QueuePairOptions QUEUE = QueuePairOptions.DEFAULT.withDepth(2);

    /** What the rings hold before the post: a byte that is not stored shows against one of these. */
    public static final List<Byte> FILLS = List.of((byte) 0, (byte) 0xff);

    public final String operation;
    public final long local;
    public final int localKey;
    public final long remote;
    public final int remoteKey;
    public final long length;
    public final MemorySegment payload;
    public final long value;
    public final long expected;
    public final int immediate;
    public final int options;

    private final Vector row;

    public Request(Vector row) {
        this.row = row;
        operation = row.text("op");
        local = row.number("laddr");
        localKey = row.integer("lkey");
        remote = row.number("raddr");
        remoteKey = row.integer("rkey");
        length = row.number("length");
        payload = MemorySegment.ofArray(row.bytes("payload_hex"));
        value = row.number("swap_add");
        expected = row.number("compare");
        immediate = row.integer("imm");
        options = (row.flag("signaled") ? Post.COMPLETION : 0) | (row.flag("fence") ? Post.FENCE : 0);
    }

    /** Returns the rows but those of sends from a buffer, which no queue pair makes. The simulator's test decodes all. */
    public static List<Vector> rows(Class<?> test, String file) {
        return Vector.read(test, file).stream()
                .filter(row -> !row.text("op").equals("send_imm") || !row.has("laddr") || row.has("payload_hex"))
                .toList();
    }

    /** A family's method for atomics. */
    public interface AtomicWriter {
        void write(
                boolean swaps,
                long local,
                int localKey,
                long remote,
                int remoteKey,
                long expected,
                long value,
                int flags);
    }

    /** A family's method for a send that carries its payload. */
    public interface InlineSender {
        void write(int immediate, MemorySegment payload, long offset, int bytes, int flags);
    }

    public void write(AtomicWriter to) {
        to.write(operation.equals("cmp_swap"), local, localKey, remote, remoteKey, expected, value, options);
    }

    public void write(InlineSender to) {
        to.write(immediate, payload, 0, (int) length, options);
    }

    /** Returns the least limit that a device can have and take this request inline. */
    public int inlineLimit() {
        return (int) Math.max(QueuePair.MESSAGE_LIMIT, payload.byteSize());
    }

    public boolean hasLocalBuffer() {
        return row.has("laddr");
    }

    /**
     * Returns each public call that makes this request. There is none for a send over the message
     * limit, or for a misaligned atomic; those go to the family's writing methods.
     */
    public List<Consumer<QueuePair>> publicForms() {
        List<Consumer<QueuePair>> forms = new ArrayList<>();
        boolean aligned = (local | remote) % Long.BYTES == 0;
        int bytes = (int) length;
        switch (operation) {
            case "write" -> {
                forms.add(to -> to.put(local, localKey, remote, remoteKey, length, options));
                forms.add(to -> posted(to.tryPut(local, localKey, remote, remoteKey, length, options, 1)));
            }
            case "read" -> {
                forms.add(to -> to.get(local, localKey, remote, remoteKey, length, options));
                forms.add(to -> posted(to.tryGet(local, localKey, remote, remoteKey, length, options, 1)));
            }
            case "write_inline" -> {
                forms.add(to -> to.putInline(payload, 0, remote, remoteKey, bytes, options));
                forms.add(to -> to.put(payload, 0, 0xbad, remote, remoteKey, length, options | Post.THREAD_SAFE));
                if (length == Long.BYTES) {
                    forms.add(to -> to.putLong(payload.get(JAVA_LONG_UNALIGNED, 0), remote, remoteKey, options));
                }
            }
            case "fetch_add" -> {
                if (aligned) {
                    forms.add(
                            to -> posted(to.tryAtomicFetchAdd(local, localKey, remote, remoteKey, value, options, 1)));
                }
            }
            case "cmp_swap" -> {
                if (aligned) {
                    forms.add(to -> posted(
                            to.tryAtomicCompareSwap(local, localKey, remote, remoteKey, expected, value, options, 1)));
                }
            }
            case "send_imm" -> {
                if (length <= QueuePair.MESSAGE_LIMIT) {
                    forms.add(to -> to.send(immediate, payload, 0, bytes, options));
                }
            }
            default -> throw new IllegalArgumentException(row + " has the unknown operation " + operation);
        }
        return forms;
    }

    /** Runs {@code check} with each fill on each of the {@link #publicForms}, or if there is none on {@code direct}. */
    public void checkEveryForm(Consumer<QueuePair> direct, BiConsumer<Consumer<QueuePair>, Byte> check) {
        List<Consumer<QueuePair>> forms = publicForms();
        for (Consumer<QueuePair> form : forms.isEmpty() ? List.of(direct) : forms) {
            FILLS.forEach(fill -> check.accept(form, fill));
        }
    }

    /** Checks that the ring holds the row's request under its mask from {@code at} on, and only the fill elsewhere. */
    public void requireIn(Ring ring, long at, byte fill) {
        byte[] wanted = row.bytes("wqe_hex");
        byte[] mask = row.bytes("mask_hex");
        MemorySegment rest = MemorySegment.ofArray(ring.entries().toArray(JAVA_BYTE));
        byte[] found = new byte[wanted.length];
        for (int i = 0; i < wanted.length; i++) {
            long offset = (at + i) % rest.byteSize();
            found[i] = (byte) (rest.get(JAVA_BYTE, offset) & mask[i]);
            wanted[i] &= mask[i];
            rest.set(JAVA_BYTE, offset, fill);
        }
        HexFormat hex = HexFormat.of();
        if (!hex.formatHex(found).equals(hex.formatHex(wanted))) {
            throw new AssertionError(row + " wrote\n" + hex.formatHex(found) + ", not\n" + hex.formatHex(wanted));
        }
        long stray = rest.mismatch(
                MemorySegment.ofArray(new byte[(int) rest.byteSize()]).fill(fill));
        if (stray >= 0) {
            throw new AssertionError(row + " changed byte " + stray + " of the ring, outside its request");
        }
    }

    private static void posted(boolean accepted) {
        if (!accepted) {
            throw new AssertionError("An empty queue had no room");
        }
    }
}
