package dev.gda.cli.perf;

import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.cli.perf.work.ExpertWork;
import dev.gda.ep.EpMode;
import dev.gda.ep.ExpertParallel;
import dev.gda.ep.Received;
import dev.gda.job.Job;
import dev.gda.shmem.Shmem;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The mixture-of-experts rows of {@code benchmarks/peers/mpi_peer.c}, on host memory. */
final class Experts implements Family {
    private static final long HUGE_PAGE = 2 * Bench.MIB;
    private static final int MADV_COLLAPSE = 25;

    @Override
    public String name() {
        return "ep";
    }

    @Override
    public List<String> tests() {
        return List.of("ep_dispatch", "ep_combine");
    }

    @Override
    public @Nullable String unavailableReason(int ranks, Settings settings) {
        return ExpertWork.EXPERTS % ranks == 0 ? null : "256 experts need a number of ranks that is a power of two.";
    }

    @Override
    public void run(List<String> wanted) {
        Shmem.run(shmem -> {
            Job job = shmem.job();
            Bench bench = new Bench(Participants.of(shmem), wanted);
            for (int tokens : new int[] {ExpertWork.FEW_TOKENS, ExpertWork.MANY_TOKENS}) {
                ExpertWork work = new ExpertWork(job.size(), tokens);
                try (ExpertParallel ep = ExpertParallel.open(job.world(), work.config(EpMode.THROUGHPUT));
                        Arena arena = Arena.ofConfined()) {
                    new Layer(bench, work, ep, arena).measure();
                }
            }
        });
    }

    /** Where the kernel allows, as the C peer's buffers are. The arena has touched them, so they need collapsing. */
    private static MemorySegment onHugePages(Arena arena, long bytes) {
        long pages = Math.ceilDiv(bytes, HUGE_PAGE) * HUGE_PAGE;
        MemorySegment memory = arena.allocate(pages, HUGE_PAGE);
        Libc.call("madvise", memory.address(), pages, MADV_COLLAPSE);
        return memory.asSlice(0, bytes);
    }

    private static final class Layer {
        private final Bench bench;
        private final ExpertWork work;
        private final ExpertParallel ep;
        private final int tokens;
        private final MemorySegment input;
        private final MemorySegment output;
        private final MemorySegment ids;
        private final MemorySegment weights;
        private long handle;

        Layer(Bench bench, ExpertWork work, ExpertParallel ep, Arena arena) {
            this.bench = bench;
            this.work = work;
            this.ep = ep;
            tokens = ep.config().maxTokens();
            input = onHugePages(arena, tokens * ExpertWork.ROW);
            output = onHugePages(arena, tokens * ExpertWork.ROW);
            ids = work.ids(ep.rank());
            weights = work.weights();
        }

        void measure() {
            Workload dispatch = new Workload("ep_dispatch", this::fill, this::dispatch, _ -> checkReceived());
            bench.measure(dispatch, input.byteSize(), 1, Unit.NS);
            Workload combine = new Workload(
                    "ep_combine",
                    this::fillAndDispatch,
                    this::combine,
                    _ -> work.checkCombined(output, EpMode.THROUGHPUT, ep.rank(), bench.seed(), _ -> false));
            bench.measure(combine, input.byteSize(), 1, Unit.NS);
        }

        private void fill() {
            work.fill(input, ep.rank(), bench.seed());
        }

        private void fillAndDispatch() {
            fill();
            dispatch(1);
        }

        private void dispatch(long count) {
            for (long i = 0; i < count; i++) {
                handle = ep.dispatch(input, ids, weights, tokens);
            }
        }

        private void combine(long count) {
            for (long i = 0; i < count; i++) {
                ep.combine(handle, ep.received(handle).rows(), output);
            }
        }

        private void checkReceived() {
            Received got = ep.received(handle);
            int rows = work.checkReceived(got.rows(), got.expertIds(), got.weights(), ep.rank(), bench.seed());
            Bench.verify(got.counts().receivedRows(), rows);
        }
    }
}
