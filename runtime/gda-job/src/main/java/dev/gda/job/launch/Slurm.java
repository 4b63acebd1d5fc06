package dev.gda.job.launch;

import dev.gda.api.GdaException;
import java.net.InetSocketAddress;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads the variables of a plain {@code srun}. */
final class Slurm {
    /** From here up, step numbers stand for the batch script, the interactive shell and the like. */
    private static final long FIRST_SPECIAL_STEP = 0xfffffff0L;

    // Below the kernel's ephemeral ports and torchrun's.
    private static final int FIRST_PORT = 20000;
    private static final int PORTS = 9001;
    private static final int STEPS_PER_JOB = 97;

    private Slurm() {}

    /** Returns null outside a step: a batch script has a task count too, but is not one of the tasks. */
    static @Nullable Tasks step(Variables variables) {
        String stepName = variables.has("SLURM_STEP_ID") ? "SLURM_STEP_ID" : "SLURM_STEPID";
        long step = variables.text(stepName).startsWith("-") ? -1 : variables.number(stepName, -1);
        if (!variables.has("SLURM_PROCID") || step >= FIRST_SPECIAL_STEP) {
            return null;
        }
        if (step < 0 && !variables.has("SLURM_STEP_NUM_TASKS") && variables.number("SLURM_PROCID", 0) == 0) {
            return null;
        }
        String sizeName = variables.has("SLURM_STEP_NUM_TASKS")
                ? "SLURM_STEP_NUM_TASKS"
                : variables.has("SLURM_NPROCS") ? "SLURM_NPROCS" : "SLURM_NTASKS";
        Tasks tasks = Tasks.read(variables, "SLURM_PROCID", sizeName);
        long job = variables.number("SLURM_JOB_ID", 0);
        int port = FIRST_PORT + Math.floorMod(job * STEPS_PER_JOB + step, PORTS);
        String nodes = variables.text("SLURM_STEP_NODELIST");
        return new Tasks(
                tasks.source(),
                tasks.rank(),
                tasks.size(),
                "slurm " + job + "." + step,
                nodes.isEmpty() ? null : InetSocketAddress.createUnresolved(firstHost(nodes), port),
                variables.number("SLURM_STEP_NUM_NODES", 0) == 1);
    }

    /** Returns the first host of a compressed list: {@code r1n01} for {@code r[1-2]n[01-04,07],login}. */
    static String firstHost(String list) {
        StringBuilder host = new StringBuilder();
        Matcher piece = Pattern.compile("([\\w.-]++)|\\[([0-9]++)[0-9,-]*+]").matcher(list);
        int at = 0;
        for (; piece.region(at, list.length()).lookingAt(); at = piece.end()) {
            host.append(piece.group(1) == null ? piece.group(2) : piece.group(1));
        }
        if (host.isEmpty() || (at < list.length() && list.charAt(at) != ',')) {
            throw new GdaException("Cannot join the job: SLURM_STEP_NODELIST is '" + list
                    + "', which is not a list of hosts such as n[01-04],m1.");
        }
        return host.toString();
    }
}
