package dev.gda.cli;

import dev.gda.cli.run.ClassPaths;
import picocli.CommandLine.Command;

@Command(
        name = "classpath",
        description = {
            "Print the class path of the library and its providers.",
            "Use it to compile, or to start ranks with another launcher. They need a JDK 25 and the flag"
                    + " --enable-native-access=ALL-UNNAMED; --add-modules=jdk.incubator.vector speeds up reductions."
                    + " 'gda java' supplies all of these.%n"
        })
final class ClasspathCommand implements Runnable {
    @Override
    public void run() {
        System.out.println(ClassPaths.library());
    }
}
