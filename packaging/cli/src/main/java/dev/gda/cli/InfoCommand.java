package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "info",
        description = {
            "Say what this host can use, why not the rest, and what to do about it.",
            "Opens every device of every provider, with the settings in the GDA_* variables, and shows which NICs are nearest to each GPU.%n"
        })
final class InfoCommand implements Runnable {
    @Option(names = "--json", description = "Print one JSON object.")
    boolean json;

    @Override
    public void run() {
        HostReport report = HostReport.probe(Providers.load(), Settings.defaults());
        System.out.print(json ? report.json() : report.text());
    }
}
