package dev.gda.job.endpoint;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.job.fabric.GpuDevices.Place;
import dev.gda.proxy.GpuReach;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DueFlushTest {
    @ParameterizedTest
    @CsvSource({"a,a,false", "a,b,true", "'','',true"})
    void oneFlushDoesOnlyForWindowsKnownToShareAGpu(String firstGpu, String secondGpu, boolean both) {
        Place first = new Place(GpuReach.UNORDERED, firstGpu, 4096, 8, 1);
        Place second = new Place(GpuReach.UNORDERED, secondGpu, 8192, 8, 2);
        List<Place> flushed = new ArrayList<>();
        DueFlush due = new DueFlush(flushed::add);
        List.of(first, first, second).forEach(due::note);
        due.postIfDue();
        due.postIfDue();
        assertThat(flushed).isEqualTo(both ? List.of(first, second) : List.of(second));
    }
}
