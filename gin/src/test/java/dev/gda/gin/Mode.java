package dev.gda.gin;

import dev.gda.api.Settings;
import java.time.Duration;

/** The ways in which operations travel on one host. */
enum Mode {
    MAPPED,
    PROXIED,
    EMULATED;

    Settings.Builder settings() {
        return Settings.builder()
                .provider("shm")
                .timeout(Duration.ofSeconds(60))
                .proxy(this == PROXIED)
                .set("atomics", this == EMULATED ? "emulated" : "auto");
    }

    /** For a test of the transport itself, which the checking mode replaces. */
    void launchUnchecked(int ranks, Gin.Task task) {
        Gin.launch(ranks, settings().check(false).build(), task);
    }

    void launch(int ranks, Gin.Task task) {
        Gin.launch(ranks, settings().build(), task);
    }
}
