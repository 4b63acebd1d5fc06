package dev.gda.cli;

import dev.gda.api.Settings;
import dev.gda.cli.run.ClassPaths;
import dev.gda.cli.run.SourceCache;
import dev.gda.gpu.Gpu;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;

@Command(
        name = "include",
        description = {"Print the folder of the headers for GPU kernels.", "Give it to nvcc or hipcc with -I.%n"})
final class IncludeCommand implements Callable<Integer> {
    @Override
    public Integer call() throws IOException {
        // A folder for each installation, so that two versions do not overwrite each other's.
        Path folder = SourceCache.root(Settings.defaults())
                .resolve("include")
                .resolve(Integer.toHexString(ClassPaths.library().hashCode()))
                .toAbsolutePath();
        Gpu.writeHeaders(folder);
        System.out.println(folder);
        return 0;
    }
}
