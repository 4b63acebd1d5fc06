package dev.gda.it.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuProgram;
import dev.gda.testing.FakeGpu;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;

/** Gives each test a GPU and its kernels. On the stand-in driver, a test must leave nothing open. */
abstract class WithGpu {
    private static Gpu held;

    private final String source;
    private final boolean prefersRealGpu;

    FakeGpu driver;

    Gpu gpu;

    GpuProgram program;

    WithGpu(String source, boolean prefersRealGpu) {
        this.prefersRealGpu = prefersRealGpu;
        this.source = source;
    }

    /** Making a real context takes a second, and compiling as long, so both are kept from test to test. */
    @BeforeAll
    static void holdRealGpu() {
        held = Gpu.obstacle() == null ? Gpu.open(0) : null;
    }

    @AfterAll
    static void letGoOfRealGpu() {
        if (held != null) {
            held.close();
        }
    }

    @BeforeEach
    void open() {
        driver = prefersRealGpu && Gpu.obstacle() == null ? null : FakeGpu.install();
        gpu = Gpu.open(0);
        program = gpu.compile(source);
    }

    @AfterEach
    void everythingIsGivenBack() {
        gpu.close();
        if (driver != null) {
            driver.close();
            assertThat(driver.openThings()).isZero();
        }
    }

    static Settings.Builder settings(String provider) {
        return Settings.builder().provider(provider).timeout(Duration.ofSeconds(60));
    }

    static long[] wordsOf(GpuBuffer buffer) {
        long[] words = new long[(int) (buffer.size() / Long.BYTES)];
        buffer.copyTo(MemorySegment.ofArray(words));
        return words;
    }
}
