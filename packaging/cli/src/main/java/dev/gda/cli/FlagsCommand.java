package dev.gda.cli;

import dev.gda.cli.run.CoreShare;
import dev.gda.cli.run.LocalJob;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "flags",
        description = {
            "Print the JVM flags with which 'gda run' fits ranks to this host's cores, and your own after them.",
            "They are for ranks that another launcher starts, as in:",
            "  mpirun -n 16 --bind-to none gda java $(gda flags -n 16) -cp app.jar com.example.Main%n"
        })
final class FlagsCommand implements Runnable {
    @Option(names = "-n", required = true, paramLabel = "N", description = "The number of ranks on this host.")
    String ranks = "";

    @Mixin
    JvmOptions jvm = new JvmOptions();

    @Override
    public void run() {
        List<String> own = jvm.flags();
        new CoreShare(LocalJob.parseSize(ranks, 1)).flags(own).forEach(System.out::println);
        own.forEach(System.out::println);
    }
}
