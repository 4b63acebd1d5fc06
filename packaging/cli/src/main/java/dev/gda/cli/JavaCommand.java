package dev.gda.cli;

import picocli.CommandLine.Command;

/** Only the help: the script carries this command out, so that the rank is the very process that was launched. */
@Command(
        name = "java",
        customSynopsis = "gda java [JVM-FLAG...] (Program.java | -cp PATH Main) [ARG...]",
        description = {
            "Start one rank, under mpirun, srun or torchrun.",
            "Runs a JDK 25's java with the library's class path and flags, as in:",
            "  mpirun -n 4 --bind-to none gda java -cp app.jar com.example.Main%n"
        })
final class JavaCommand implements Runnable {
    @Override
    public void run() {
        throw new IllegalArgumentException("Name the program: Program.java, or -cp PATH Main.");
    }
}
