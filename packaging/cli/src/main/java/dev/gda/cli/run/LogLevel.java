package dev.gda.cli.run;

import dev.gda.api.Setting;
import java.util.Locale;

/** How much the launcher and its ranks log to standard error. */
public enum LogLevel {
    OFF,
    ERROR,
    WARN,
    INFO,
    DEBUG,
    TRACE;

    public static final Setting<LogLevel> SETTING = Setting.choice("log", WARN);

    private static final String PROPERTY = "org.slf4j.simpleLogger.defaultLogLevel";

    /** Sets the level of this JVM, if nothing has logged yet. */
    public void applyHere() {
        System.setProperty(PROPERTY, name().toLowerCase(Locale.ROOT));
    }

    String jvmFlag() {
        return "-D" + PROPERTY + "=" + name().toLowerCase(Locale.ROOT);
    }
}
