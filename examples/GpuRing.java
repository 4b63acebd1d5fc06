import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import java.lang.foreign.MemorySegment;

/**
 * Passes a block of numbers round a ring of ranks, each adding 1, with no return to the host between the steps.
 *
 * <pre>./gda run -n 4 [--proxy] examples/GpuRing.java</pre>
 */
public class GpuRing {
    private static final int NUMBERS = 256;
    private static final int LAPS = 10;

    private static final String SOURCE = """
            #include <gda/gin.h>

            extern "C" __global__ void ring(gda::Gin gin, gda::Window window, int laps) {
                int* numbers = (int*) window.local();
                int next = (gin.rank() + 1) % gin.size();
                for (int lap = 1; lap <= laps; lap++) {
                    // Rank 0 starts. A false means failure, which Java then throws.
                    if (!gin.block().waitSignal(0, gin.rank() == 0 ? lap - 1 : lap)) return;
                    numbers[threadIdx.x] += 1;
                    if (!gin.block().put(next, window, 0, window, 0, window.size(), 0)) return;
                }
                gin.block().waitSignal(0, laps);
                gin.block().quiet();
            }
            """;

    public static void main(String[] args) {
        Gin.run(gin -> {
            try (Gpu gpu = Gpu.open(gin.hostTeam().rank() % Math.max(1, Gpu.count()))) {
                Kernel ring = gpu.compile(SOURCE).kernel("ring");
                GpuGin kernels = GpuGin.open(gin, gpu);
                GpuWindow window = kernels.allocate(NUMBERS * Integer.BYTES);
                GpuContext context = kernels.createContext();

                GpuStream stream = gpu.createStream();
                stream.launch(ring, 1, NUMBERS, context, window, LAPS);
                stream.synchronize();

                if (gin.rank() == 0) {
                    int[] numbers = new int[NUMBERS];
                    window.buffer().copyTo(MemorySegment.ofArray(numbers));
                    for (int number : numbers) {
                        if (number != LAPS * gin.size()) {
                            throw new IllegalStateException("Found " + number + ", not " + LAPS * gin.size());
                        }
                    }
                    System.out.println(LAPS + " laps of " + gin.size() + " ranks on " + gpu.name() + ": all correct");
                }
            }
        });
    }
}
