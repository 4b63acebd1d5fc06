package dev.gda.api.base;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class RegionTableTest {
    @Test
    void agreesWithAMapOfStacks() {
        RegionTable<Object> table = new RegionTable<>();
        Map<List<Long>, List<Object>> model = new HashMap<>();
        Random random = new Random(1);
        for (int step = 0; step < 50_000; step++) {
            long owner = random.nextInt(3);
            long key = (long) random.nextInt(500) << 8;
            List<Object> values = model.computeIfAbsent(List.of(owner, key), _ -> new ArrayList<>());
            if (values.isEmpty() || random.nextInt(5) < 2) {
                values.add(new Object());
                table.add(owner, key, values.getLast());
            } else {
                table.remove(owner, key, values.remove(random.nextInt(values.size())));
            }
            assertThat(table.find(owner, key)).isSameAs(values.isEmpty() ? null : values.getLast());
        }
        model.forEach((key, values) -> assertThat(table.find(key.getFirst(), key.getLast()))
                .isSameAs(values.isEmpty() ? null : values.getLast()));
        assertThat(table.size())
                .isEqualTo(model.values().stream().mapToInt(List::size).sum());
    }

    @Test
    void aReaderAlwaysFindsWhatStaysWhileOthersComeAndGo() {
        RegionTable<Integer> table = new RegionTable<>();
        int key = table.add(RegionTable.LOCAL, -1);
        CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> {
            for (int i = 0; i < 20_000; i++) {
                Integer value = i;
                table.add(1, i, value);
                table.add(2, i, value);
                table.remove(1, i, value);
            }
        });
        do {
            assertThat(table.find(key)).isEqualTo(-1);
        } while (!writer.isDone());
        writer.join();
    }
}
