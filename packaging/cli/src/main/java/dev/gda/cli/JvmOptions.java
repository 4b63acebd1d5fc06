package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.cli.run.LogLevel;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Stack;
import picocli.CommandLine.IParameterConsumer;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** The options that go to the JVMs that a command starts. */
final class JvmOptions {
    private static final String SETTING_PROPERTY = "-Dgda.";

    @Option(names = "-D", paramLabel = "NAME=VALUE", description = "A system property for every JVM.")
    List<String> properties = new ArrayList<>();

    @Option(
            names = "-J",
            paramLabel = "FLAG",
            parameterConsumer = AnyWord.class,
            description = "A JVM flag for every JVM, such as -J-Xmx4g.")
    List<String> flags = new ArrayList<>();

    /** Returns the settings that those JVMs will see with these variables. */
    Settings settings(Map<String, String> variables) {
        Settings.Builder builder = Settings.builder().environment(variables);
        for (String flag : flags()) {
            int equals = flag.indexOf('=');
            if (flag.startsWith(SETTING_PROPERTY) && equals > 0) {
                builder.set(flag.substring(SETTING_PROPERTY.length(), equals), flag.substring(equals + 1));
            }
        }
        Settings settings = builder.build();
        settings.get(LogLevel.SETTING).applyHere();
        return settings;
    }

    List<String> flags() {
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
