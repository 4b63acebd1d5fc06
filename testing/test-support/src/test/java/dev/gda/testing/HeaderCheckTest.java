package dev.gda.testing;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HeaderCheckTest {
    record Member(int offset, int bytes) {}

    static final class TimeSpec {
        static final int SIZE = 16;
        static final int ROOM = 8;
        static final long TV_SEC = 4;
        static final Member TV_NSEC = new Member(8, 4);
    }

    static final class Clocks {
        static final int REALTIME = 0;
        static final int MONOTONIC = 7;
    }

    @Test
    void reportsExactlyTheWrongClaims(@TempDir Path folder) {
        HeaderCheck check = new HeaderCheck("time.h", "libc6-dev")
                .struct(TimeSpec.class, "struct timespec")
                .constants(Clocks.class, "CLOCK_");

        assertThatThrownBy(() -> check.verify(folder)).hasMessage("""
                sizeof(struct timespec) <= 8 is 0 in C, but 1 in Java
                offsetof(struct timespec, tv_sec) is 0 in C, but 4 in Java
                sizeof(((struct timespec *) 0)->tv_nsec) is 8 in C, but 4 in Java
                CLOCK_MONOTONIC is 1 in C, but 7 in Java""");
    }
}
