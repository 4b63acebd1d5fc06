package dev.gda.shmem.memory;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class AllocatorTest {
    private static final int SIZE = 1000;

    @Test
    void findsTheFirstFitThatABitmapWould() {
        SplittableRandom random = new SplittableRandom(1);
        Allocator allocator = new Allocator(SIZE);
        BitSet used = new BitSet();
        List<int[]> blocks = new ArrayList<>();
        for (int step = 0; step < 3000; step++) {
            int bytes = 1 + random.nextInt(200);
            int alignment = 1 << random.nextInt(7);
            int expected = 0;
            while (expected + bytes <= SIZE
                    && !used.get(expected, expected + bytes).isEmpty()) {
                expected += alignment;
            }
            boolean fits = expected + bytes <= SIZE;
            assertThat(allocator.find(bytes, alignment)).isEqualTo(fits ? expected : Allocator.FULL);
            if (fits) {
                allocator.take(expected, bytes);
                used.set(expected, expected + bytes);
                blocks.add(new int[] {expected, bytes});
            }
            while (!blocks.isEmpty() && random.nextInt(5) < 2) {
                int[] block = blocks.remove(random.nextInt(blocks.size()));
                allocator.release(block[0], block[1]);
                used.clear(block[0], block[0] + block[1]);
            }
            assertThat(allocator.top()).isEqualTo(used.length());
        }
    }
}
