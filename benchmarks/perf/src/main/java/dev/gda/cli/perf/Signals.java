package dev.gda.cli.perf;

import static dev.gda.cli.perf.timing.Bench.verify;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Job;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * The same ping-pong through shmem and through GIN, in one job. Ranks 0 and 1 in turn put 8 fresh bytes with a signal
 * that adds 1; the other waits for the signal and checks the bytes.
 */
final class Signals implements Family {
    private static final String SHMEM = "signal_lat";
    private static final String GIN = "gin_signal_lat";

    @Override
    public String name() {
        return "signals";
    }

    @Override
    public List<String> tests() {
        return List.of(SHMEM, GIN);
    }

    @Override
    public void run(List<String> wanted) {
        Job job = Job.join();
        Shmem.run(job, shmem -> {
            Bench bench = new Bench(Participants.of(shmem), wanted);
            try (Gin gin = Gin.open(job.world())) {
                bench.measure(new OverShmem(shmem, bench).workload(), Long.BYTES, 2, Unit.NS);
                bench.measure(new OverGin(gin, bench).workload(), Long.BYTES, 2, Unit.NS);
            }
        });
    }

    private record OverShmem(Shmem shmem, Bench bench, MemorySegment source, MemorySegment dest, MemorySegment signal) {
        OverShmem(Shmem shmem, Bench bench) {
            this(shmem, bench, page(shmem), page(shmem), page(shmem));
        }

        private static MemorySegment page(Shmem shmem) {
            return shmem.malloc(Bench.PAGE, Bench.PAGE);
        }

        Workload workload() {
            return new Workload(SHMEM, () -> signal.set(JAVA_LONG, 0, 0), this::pingPong, _ -> {});
        }

        private void pingPong(long count) {
            int me = shmem.myPe();
            for (long i = 1; me < 2 && i <= count; i++) {
                source.set(JAVA_LONG, 0, bench.word(me, i));
                if (me == 0) {
                    shmem.putSignal(dest, 0, source, 0, Long.BYTES, signal, 0, 1, SignalOp.ADD, 1);
                }
                shmem.waitUntilLong(signal, 0, Compare.GE, i);
                verify(dest.get(JAVA_LONG, 0), bench.word(1 - me, i));
                if (me == 1) {
                    shmem.putSignal(dest, 0, source, 0, Long.BYTES, signal, 0, 1, SignalOp.ADD, 0);
                }
            }
        }
    }

    private record OverGin(int me, Bench bench, GinContext context, Window source, Window dest) {
        OverGin(Gin gin, Bench bench) {
            this(gin.rank(), bench, gin.createContext(), gin.allocate(Bench.PAGE), gin.allocate(Bench.PAGE));
        }

        Workload workload() {
            return new Workload(GIN, () -> context.resetSignal(0), this::pingPong, _ -> {});
        }

        private void pingPong(long count) {
            MemorySegment out = source.segment();
            MemorySegment in = dest.segment();
            for (long i = 1; me < 2 && i <= count; i++) {
                // Two words in turn: the answer to one put shows that the source of the one before it is free.
                long word = (i & 1) * Long.BYTES;
                out.set(JAVA_LONG, word, bench.word(me, i));
                if (me == 0) {
                    context.put(1, dest, 0, source, word, Long.BYTES, 0);
                }
                context.waitSignal(0, i);
                verify(in.get(JAVA_LONG, 0), bench.word(1 - me, i));
                if (me == 1) {
                    context.put(0, dest, 0, source, word, Long.BYTES, 0);
                }
            }
            context.flush();
        }
    }
}
