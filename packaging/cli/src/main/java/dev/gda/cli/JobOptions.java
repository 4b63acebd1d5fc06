package dev.gda.cli;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.cli.run.LogLevel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Stack;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.IParameterConsumer;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** The options of the commands that start ranks. */
final class JobOptions {
    private static final String SETTING_PROPERTY = "-Dgda.";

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

    @Option(
            names = "--log",
            paramLabel = "LEVEL",
            description = "off, error, warn (the default), info, debug or trace.")
    @Nullable
    String log;

    @Option(names = "-D", paramLabel = "NAME=VALUE", description = "A system property for every rank.")
    List<String> properties = new ArrayList<>();

    @Option(
            names = "-J",
            paramLabel = "FLAG",
            parameterConsumer = AnyWord.class,
            description = "A JVM flag for every rank, such as -J-Xmx4g.")
    List<String> flags = new ArrayList<>();

    /** Returns the settings as the ranks will see them. Their environment includes these options. */
    Settings settings() {
        Map<String, String> variables = new HashMap<>(System.getenv());
        put(variables, Settings.PROVIDER, provider);
        put(variables, Settings.HEAP, heap);
        put(variables, Settings.TIMEOUT, timeout);
        put(variables, Settings.PROXY, proxy ? "on" : null);
        put(variables, LogLevel.SETTING, log);
        Settings.Builder builder = Settings.builder().environment(variables);
        for (String flag : jvmFlags()) {
            int equals = flag.indexOf('=');
            if (flag.startsWith(SETTING_PROPERTY) && equals > 0) {
                builder.set(flag.substring(SETTING_PROPERTY.length(), equals), flag.substring(equals + 1));
            }
        }
        Settings settings = builder.build();
        settings.get(LogLevel.SETTING).applyHere();
        return settings;
    }

    List<String> jvmFlags() {
        List<String> all = new ArrayList<>();
        for (String flag : flags) {
            if (!flag.startsWith("-") && !flag.startsWith("@")) {
                throw new IllegalArgumentException(
                        "'" + flag + "' is not a JVM flag. Give it with its dash and in one word, as in -J-Xmx4g.");
            }
            all.add(flag);
        }
        properties.forEach(property -> all.add("-D" + property));
        return all;
    }

    private static void put(Map<String, String> variables, Setting<?> setting, @Nullable String text) {
        if (text != null) {
            setting.parse(text, "--" + setting.name());
            variables.put(setting.variable(), text);
        }
    }

    /** Picocli would refuse a flag that looks like one of the command's own options, as in {@code -J-Da=b}. */
    static final class AnyWord implements IParameterConsumer {
        @Override
        public void consumeParameters(Stack<String> words, ArgSpec option, CommandSpec command) {
            if (words.isEmpty()) {
                throw new ParameterException(command.commandLine(), "-J needs a JVM flag, as in -J-Xmx4g.");
            }
            option.<List<String>>getValue().add(words.pop());
        }
    }
}
