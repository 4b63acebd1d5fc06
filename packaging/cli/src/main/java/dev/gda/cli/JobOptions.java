package dev.gda.cli;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.cli.run.LogLevel;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options of the commands that start ranks. */
final class JobOptions {
    @Option(
            names = "--provider",
            paramLabel = "NAME",
            description = "auto (the default), a provider that 'gda info' lists, or a list such as shm,verbs.")
    @Nullable
    String provider;

    @Option(names = "--heap", paramLabel = "SIZE", description = "Each rank's symmetric heap, such as 256M or 1.5g.")
    @Nullable
    String heap;

    @Option(
            names = "--timeout",
            paramLabel = "DURATION",
            description = "The limit on any one wait, such as 30s. Off by default.")
    @Nullable
    String timeout;

    @Option(names = "--proxy", description = "Send operations through the CPU proxy.")
    boolean proxy;

    @Option(names = "--check", description = "Deliver data as late as the rules allow, and report races. Slow.")
    boolean check;

    @Option(
            names = "--log",
            paramLabel = "LEVEL",
            description = "off, error, warn (the default), info, debug or trace.")
    @Nullable
    String log;

    @Mixin
    JvmOptions jvm = new JvmOptions();

    /** Returns the settings as the ranks will see them. Their environment includes these options. */
    Settings settings() {
        Map<String, String> variables = new HashMap<>(System.getenv());
        put(variables, Settings.PROVIDER, provider);
        put(variables, Settings.HEAP, heap);
        put(variables, Settings.TIMEOUT, timeout);
        put(variables, Settings.PROXY, proxy ? "on" : null);
        put(variables, Settings.CHECK, check ? "on" : null);
        put(variables, LogLevel.SETTING, log);
        return jvm.settings(variables);
    }

    private static void put(Map<String, String> variables, Setting<?> setting, @Nullable String text) {
        if (text != null) {
            setting.parse(text, "--" + setting.name());
            variables.put(setting.variable(), text);
        }
    }
}
