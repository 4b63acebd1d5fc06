package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

class LibcTest {
    @Test
    void aVariableIsSetWithoutTouchingTheListThatOthersMayBeReading() {
        String path = getenv("PATH");
        Libc.setEnvironment("LIBC_TEST", "first", true);
        MemorySegment environ = Libc.memoryAt(
                Libc.callLong("dlsym", 0, Arena.global().allocateFrom("environ").address()), Long.BYTES);
        MemorySegment old =
                Libc.memoryAt(environ.get(JAVA_LONG, 0), (System.getenv().size() + 1L) * Long.BYTES);
        long[] entries = old.toArray(JAVA_LONG);

        Libc.setEnvironment("LIBC_TEST", "kept out", false);
        assertThat(getenv("LIBC_TEST")).isEqualTo("first");
        Libc.setEnvironment("LIBC_TEST", "", true);
        Libc.setEnvironment("LIBC_TEST_TOO", "second", false);
        assertThat(List.of(getenv("LIBC_TEST"), getenv("LIBC_TEST_TOO"), getenv("PATH")))
                .containsExactly("", "second", path);
        assertThat(old.toArray(JAVA_LONG)).isEqualTo(entries);
    }

    private static String getenv(String name) {
        return Libc.text(
                Libc.callLong("getenv", Arena.global().allocateFrom(name).address()));
    }
}
