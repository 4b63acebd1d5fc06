package dev.gda.bench.nic;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.CompilerControl;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/**
 * An 8-byte inline put into rings in plain memory. On both sides an invocation is one call, which posts 128, writes their
 * completion and polls it. Inlined into JMH's loop it would be parsed twice, and run into C2's limit on inlining.
 */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@OperationsPerInvocation(PostBenchmark.PUTS)
@Warmup(iterations = 4, time = 200, timeUnit = TimeUnit.MILLISECONDS)
@Measurement(iterations = 5, time = 100, timeUnit = TimeUnit.MILLISECONDS)
// A post is compiled in several steps; without the flag the last can come after the warm-up.
@Fork(value = 1, jvmArgsAppend = "-Xbatch")
public class PostBenchmark {
    static final int PUTS = 128;
    static final int BATCH = 32;

    /** Where the puts go. These are no constants, so neither compiler can fold them. */
    @State(Scope.Thread)
    public static class Target {
        long address = 0x7f1122334400L;
        int key = 0x0d0e0f;
    }

    /** A provider's queue pair. */
    @State(Scope.Thread)
    public static class Java {
        @Param({"mlx5", "bnxt", "ionic"})
        String family = "";

        /** Where it comes from; see {@link PlainQueue#open}. */
        @Param({"alone", "mux", "busy"})
        String origin = "";

        PlainQueue plain;
        QueuePair queuePair;

        @Setup
        public void open() {
            plain = PlainQueue.open(family, origin);
            queuePair = plain.queuePair();
        }

        @TearDown
        public void close() {
            plain.close();
        }
    }

    /** The same post in C. */
    @State(Scope.Thread)
    public static class C {
        CPeer peer;

        @Setup
        public void build(Target target) throws IOException {
            peer = new CPeer();
            try (PlainQueue java = PlainQueue.open("mlx5", "alone")) {
                peer.singly(target.address, target.key);
                singly(java.queuePair(), target);
                peer.requireSameBytesAs(java.rings());
            }
        }
    }

    @Benchmark
    @CompilerControl(CompilerControl.Mode.DONT_INLINE)
    public void javaSingly(Java java, Target target) {
        singly(java.queuePair, target);
        java.plain.finish();
    }

    @Benchmark
    @CompilerControl(CompilerControl.Mode.DONT_INLINE)
    public void javaBatched(Java java, Target target) {
        QueuePair queuePair = java.queuePair;
        long address = target.address;
        int key = target.key;
        for (int first = 0; first < PUTS; first += BATCH) {
            int last = first + BATCH - 1;
            for (int i = first; i < last; i++) {
                queuePair.putLong(i, address + 8L * i, key, Post.DEFER_DOORBELL);
            }
            queuePair.putLong(last, address + 8L * last, key, Post.DEFAULT);
        }
        java.plain.finish();
    }

    @Benchmark
    public int cSingly(C c, Target target) {
        return c.peer.singly(target.address, target.key);
    }

    @Benchmark
    public int cBatched(C c, Target target) {
        return c.peer.batched(target.address, target.key);
    }

    private static void singly(QueuePair queuePair, Target target) {
        long address = target.address;
        int key = target.key;
        for (int i = 0; i < PUTS; i++) {
            queuePair.putLong(i, address + 8L * i, key, Post.DEFAULT);
        }
    }
}
