package dev.gda.api.os;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.SharedMemory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HostMemoryTest {
    private static final long HOST_FREE = 1000 * 1024;

    @TempDir
    Path root;

    @BeforeEach
    void describeHost() throws IOException {
        write("proc/meminfo", "MemTotal:  4000 kB\nMemFree:  10 kB\nMemAvailable:    1000 kB");
    }

    @Test
    void withoutALimitTheHostDecides() throws IOException {
        assertThat(free()).isEqualTo(HOST_FREE);
        write("proc/self/cgroup", "0::/a\n4:cpu,memory:/a");
        write("sys/fs/cgroup/a/memory.max", "max");
        write("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "9223372036854771712");
        assertThat(free()).isEqualTo(HOST_FREE);
    }

    @Test
    void theTightestAncestorDecidesAndItsFileCacheCountsAsFree() throws IOException {
        write("proc/self/cgroup", "0::/a/b");
        write("sys/fs/cgroup/a/b/memory.max", "9000");
        write("sys/fs/cgroup/a/b/memory.current", "1000");
        write("sys/fs/cgroup/a/memory.max", "10000");
        write("sys/fs/cgroup/a/memory.current", "7000");
        write("sys/fs/cgroup/a/memory.stat", "anon 6000\ninactive_file 200\nactive_file 30");
        assertThat(free()).isEqualTo(3230);
    }

    @Test
    void aContainerOfVersionOneSeesOnlyTheTopOfItsPath() throws IOException {
        write("proc/self/cgroup", "5:pids:/docker/x\n4:memory:/docker/x");
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000");
        write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000");
        write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500");
        assertThat(free()).isEqualTo(2500);
    }

    @Test
    void aGroupOverItsLimitHasNothing() throws IOException {
        write("proc/self/cgroup", "0::/");
        write("sys/fs/cgroup/memory.max", "5000");
        write("sys/fs/cgroup/memory.current", "6000");
        assertThat(free()).isZero();
    }

    @Test
    void aHostThatTellsNothingRefusesNothing() throws IOException {
        write("proc/meminfo", "junk");
        write("proc/self/cgroup", "junk");
        assertThat(free()).isGreaterThan(1L << 60);
    }

    @Test
    void moreThanThisHostHasIsRefusedWithTheCure() {
        assertThat(HostMemory.available()).isPositive().isLessThanOrEqualTo(HostMemory.total());
        assertThatThrownBy(() -> SharedMemory.allocate(2 * HostMemory.total()))
                .isInstanceOf(GdaException.class)
                .hasMessageContainingAll("bytes free", "Ask for less");
    }

    private long free() {
        return new HostMemory(root).free();
    }

    private void write(String file, String text) throws IOException {
        Files.createDirectories(root.resolve(file).getParent());
        Files.writeString(root.resolve(file), text + "\n");
    }
}
