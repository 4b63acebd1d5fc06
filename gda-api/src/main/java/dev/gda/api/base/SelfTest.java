package dev.gda.api.base;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Arenas;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import org.slf4j.LoggerFactory;

/** Proves a NIC before it is handed out, on scratch queue pairs that are connected to each other. Thread-safe. */
public final class SelfTest {
    private static final Duration LIMIT = Duration.ofSeconds(10);
    private static final QueuePairOptions OPTIONS =
            QueuePairOptions.DEFAULT.withDepth(8).withReceiveDepth(1).withPeer("this device itself");
    private static final int BLOCK = 512;
    private static final long SOURCE = 0;
    private static final long TARGET = BLOCK;
    private static final long READ_BACK = 2 * BLOCK;
    private static final long WORD = 3 * BLOCK;
    private static final long OLD_VALUES = WORD + Long.BYTES;
    private static final long MESSAGE = OLD_VALUES + 2 * Long.BYTES;
    // No two bytes alike, so that a wrong byte order shows.
    private static final long PATTERN = 0x0102030405060708L;

    private final QueuePair queuePair;
    private final QueuePair receiver;
    private final Region local;
    private final RemoteRegion remote;
    private final MemorySegment memory;

    private SelfTest(QueuePair queuePair, QueuePair receiver, Region local, RemoteRegion remote) {
        this.queuePair = queuePair;
        this.receiver = receiver;
        this.local = local;
        this.remote = remote;
        this.memory = local.segment();
    }

    /**
     * Opens a device with what the NIC claims, and tries a write, a read and a message, then atomics. If only the atomics fail, it
     * opens the device again without them.
     *
     * @throws ProviderUnavailableException if transfers fail
     */
    public static Device open(Capabilities claimed, Function<Capabilities, ? extends Device> opener) {
        Device device = opener.apply(claimed);
        try {
            requireTransfers(device);
            if (!claimed.nativeAtomics() || atomicsWork(device)) {
                return device;
            }
        } catch (RuntimeException e) {
            try (device) {
                throw e;
            }
        }
        device.close();
        return opener.apply(claimed.withAtomics(Capabilities.Atomics.NONE));
    }

    /** Writes a word of a region through its device, and reads it back. Returns how that failed, or nothing. */
    static String failureToReach(Device device, Region region) {
        try (RemoteRegion word = device.importRegion(region.descriptor())) {
            onScratchPair(device, test -> test.writeAndRead(word));
            return "";
        } catch (GdaException e) {
            if (Thread.currentThread().isInterrupted()) {
                throw e;
            }
            return String.valueOf(e.getMessage());
        }
    }

    private static void requireTransfers(Device device) {
        try {
            onScratchPair(device, SelfTest::transfer);
        } catch (GdaException e) {
            if (Thread.currentThread().isInterrupted()) {
                throw e;
            }
            throw new ProviderUnavailableException(
                    device + " failed its loop-back self-test: " + e.getMessage() + (endsSentence(e) ? "" : "."),
                    "Use another device or provider until that is put right.",
                    e);
        }
    }

    private static boolean atomicsWork(Device device) {
        try {
            onScratchPair(device, SelfTest::update);
            return true;
        } catch (GdaException e) {
            if (Thread.currentThread().isInterrupted()) {
                throw e;
            }
            LoggerFactory.getLogger(SelfTest.class)
                    .warn("{} advertises atomics that fail, so they are not used: {}", device, e.getMessage());
            return false;
        }
    }

    private static void onScratchPair(Device device, Consumer<SelfTest> test) {
        MemorySegment memory = Arenas.allocate(4 * BLOCK, Long.BYTES);
        try (Region local = device.register(memory, Access.ALL);
                RemoteRegion remote = device.importRegion(local.descriptor());
                QueuePair origin = device.createQueuePair(OPTIONS);
                QueuePair target = device.createQueuePair(OPTIONS)) {
            origin.connect(target.endpoint());
            target.connect(origin.endpoint());
            test.accept(new SelfTest(origin, target, local, remote));
        }
    }

    private void transfer() {
        for (int at = 0; at < BLOCK; at += Long.BYTES) {
            memory.set(JAVA_LONG, SOURCE + at, PATTERN + at);
        }
        long here = local.address();
        long there = remote.address();
        queuePair.put(here + SOURCE, local.key(), there + TARGET, remote.key(), BLOCK, Post.DEFAULT);
        queuePair.putLong(PATTERN, there + WORD, remote.key(), Post.DEFAULT);
        queuePair.get(here + READ_BACK, local.key(), there + TARGET, remote.key(), BLOCK, Post.DEFAULT);
        complete();
        for (int at = 0; at < BLOCK; at += Long.BYTES) {
            expect("a write", TARGET + at, PATTERN + at);
            expect("a read", READ_BACK + at, PATTERN + at);
        }
        expect("an inline write", WORD, PATTERN);
        exchangeMessage();
    }

    private void writeAndRead(RemoteRegion word) {
        long fresh =
                ThreadLocalRandom.current().nextLong() | 1; // the word may still hold what another NIC's trial wrote
        queuePair.putLong(fresh, word.address(), word.key(), Post.DEFAULT);
        queuePair.get(local.address() + READ_BACK, local.key(), word.address(), word.key(), Long.BYTES, Post.DEFAULT);
        complete();
        expect("a write and a read", READ_BACK, fresh);
    }

    private void exchangeMessage() {
        queuePair.send((int) PATTERN, memory, SOURCE, QueuePair.MESSAGE_LIMIT, Post.DEFAULT);
        complete();
        await("no message arrived", () -> receiver.receive(1, this::keepMessage) > 0);
        for (int at = 0; at < QueuePair.MESSAGE_LIMIT; at += Long.BYTES) {
            expect("a message", MESSAGE + at, PATTERN + at);
        }
    }

    private void keepMessage(int immediate, MemorySegment buffer, long offset, int bytes) {
        if (immediate != (int) PATTERN || bytes != QueuePair.MESSAGE_LIMIT) {
            throw new GdaException(String.format(
                    "a message of %d bytes with the number 0x%08x arrived as %d bytes with 0x%08x",
                    QueuePair.MESSAGE_LIMIT, (int) PATTERN, bytes, immediate));
        }
        MemorySegment.copy(buffer, offset, memory, MESSAGE, bytes);
    }

    private void update() {
        memory.set(JAVA_LONG, WORD, PATTERN);
        long old = local.address() + OLD_VALUES;
        long word = remote.address() + WORD;
        int key = local.key();
        boolean posted = queuePair.tryAtomicFetchAdd(old, key, word, remote.key(), 0xff, Post.DEFAULT, 0)
                && queuePair.tryAtomicCompareSwap(
                        old + Long.BYTES, key, word, remote.key(), PATTERN + 0xff, ~PATTERN, Post.FENCE, 0);
        if (!posted) {
            throw new GdaException("an empty queue has no room");
        }
        complete();
        expect("a fetch-add", OLD_VALUES, PATTERN);
        expect("a compare-swap", OLD_VALUES + Long.BYTES, PATTERN + 0xff);
        expect("a compare-swap", WORD, ~PATTERN);
    }

    private void complete() {
        long mark = queuePair.mark(Post.DEFAULT);
        await("nothing completed", () -> queuePair.hasCompleted(mark, Post.DEFAULT));
    }

    /** A wait with a limit of its own, since the wait timeout is usually off. */
    private static void await(String otherwise, BooleanSupplier done) {
        Waiter waiter = new Waiter(LIMIT);
        long wait = Waiter.BEGIN;
        while (!done.getAsBoolean()) {
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                if (!Thread.currentThread().isInterrupted()) {
                    throw new GdaException(otherwise + " in " + LIMIT.toSeconds() + " s");
                }
                throw Failures.interrupted("a device's self-test");
            }
        }
    }

    private void expect(String operation, long offset, long expected) {
        long found = memory.get(JAVA_LONG, offset);
        if (found != expected) {
            throw new GdaException(String.format("%s left 0x%016x where 0x%016x belongs", operation, found, expected));
        }
    }

    private static boolean endsSentence(GdaException e) {
        return String.valueOf(e.getMessage()).endsWith(".");
    }
}
