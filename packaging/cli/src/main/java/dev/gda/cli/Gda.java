package dev.gda.cli;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.cli.run.LogLevel;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/** The {@code gda} command. */
@Command(
        name = "gda",
        description = "Runs and measures programs that use one-sided communication.",
        synopsisSubcommandLabel = "COMMAND",
        footer = "%n'gda COMMAND --help' describes a command.")
public final class Gda {
    private static final List<Class<?>> COMMANDS = List.of(
            RunCommand.class,
            InfoCommand.class,
            VerifyCommand.class,
            PerfCommand.class,
            GpuCommand.class,
            ClasspathCommand.class,
            FlagsCommand.class,
            IncludeCommand.class,
            JavaCommand.class);

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = ScopeType.INHERIT,
            description = "Show this help.")
    boolean help;

    @Option(names = "--version", versionHelp = true, description = "Print the version.")
    boolean version;

    private Gda() {}

    public static void main(String[] args) {
        System.exit(execute(args));
    }

    static int execute(String... args) {
        // Picocli reads each command by reflection, which every job would wait for.
        boolean run = args.length > 0 && args[0].equals("run");
        return commandLine(run ? List.of(RunCommand.class) : COMMANDS).execute(args);
    }

    private static CommandLine commandLine(List<Class<?>> commands) {
        // Nothing here takes a date or an SQL type, and picocli would load their classes on every start.
        System.setProperty("picocli.converters.excludes", "java.sql.*,java.time.*");
        System.setProperty("picocli.disable.closures", "true");
        CommandLine line = new CommandLine(new Gda());
        String version = Gda.class.getPackage().getImplementationVersion();
        line.getCommandSpec().version("gda " + Objects.requireNonNullElse(version, "(not from a jar)"));
        commands.forEach(line::addSubcommand);
        Objects.requireNonNull(line.getSubcommands().get("run")).setStopAtPositional(true);
        return line.setExpandAtFiles(false)
                .setOverwrittenOptionsAllowed(true)
                .setUsageHelpWidth(100)
                .setExecutionStrategy(parsed -> {
                    try {
                        Settings.defaults().get(LogLevel.SETTING).applyHere();
                    } catch (IllegalArgumentException e) {
                        throw new CommandLine.ExecutionException(line, "A bad setting", e);
                    }
                    return new CommandLine.RunLast().execute(parsed);
                })
                .setParameterExceptionHandler((problem, _) -> misused(problem))
                .setExecutionExceptionHandler((problem, command, _) -> failed(problem, command));
    }

    private static int misused(ParameterException problem) {
        CommandLine command = problem.getCommandLine();
        command.getErr().println("gda: " + problem.getMessage());
        UnmatchedArgumentException.printSuggestions(problem, command.getErr());
        if (command.getParent() == null) {
            command.usage(command.getErr());
        } else {
            command.getErr().println("See 'gda " + command.getCommandName() + " --help'.");
        }
        return ExitCode.USAGE;
    }

    private static int failed(Exception problem, CommandLine command) throws Exception {
        String message = switch (problem) {
            case IllegalArgumentException _, GdaException _ -> problem.getMessage();
            case IOException _, UncheckedIOException _ -> problem.toString();
            default -> throw problem;
        };
        command.getErr().println("gda: " + message);
        return problem instanceof IllegalArgumentException ? ExitCode.USAGE : ExitCode.SOFTWARE;
    }
}
