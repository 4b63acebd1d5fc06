package dev.gda.api.failure;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;

class CleanupTest {
    @Test
    void goesOnAfterAFailureEvenIfItComesTwice() {
        RuntimeException first = new IllegalStateException("first");
        RuntimeException last = new IllegalStateException("last");
        Cleanup cleanup =
                new Cleanup().run(throwing(first)).run(throwing(first)).run(throwing(last));
        assertThatThrownBy(cleanup::finish).isSameAs(first).hasSuppressedException(last);
    }

    private static Runnable throwing(RuntimeException failure) {
        return () -> {
            throw failure;
        };
    }
}
