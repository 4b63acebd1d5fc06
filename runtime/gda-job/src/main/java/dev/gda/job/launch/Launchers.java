package dev.gda.job.launch;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.link.Addresses;
import dev.gda.link.Secret;
import dev.gda.link.Secrets;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Finds out how this process was started. Launchers nest, and a process inherits the variables of all of them; the
 * innermost is taken to be the first of: GDA's own settings, torchrun, Open MPI, PMIx, other MPI launchers, Slurm. Rank
 * and size always come from the same one.
 */
public final class Launchers {
    private static final Setting<Integer> RANK = Setting.integer("rank", -1, 0, Launch.MAX_RANKS - 1);
    private static final Setting<Integer> SIZE = Setting.integer("size", 0, 1, Launch.MAX_RANKS);
    private static final Setting<String> RENDEZVOUS = Setting.text("rendezvous", "");

    /** Whether whoever started the ranks has opened the rendezvous; otherwise rank 0 does. */
    private static final Setting<Boolean> RENDEZVOUS_OPEN = Setting.flag("rendezvous.open", false);

    private static final int MAX_PORT = 65535;
    private static final Setting<Integer> PORT = Setting.integer("port", 0, 1, MAX_PORT);

    // MASTER_PORT is torchrun's own, and jobs that share a host tend to take the ports right after it.
    private static final int TORCH_DEFAULT_PORT = 29500;
    private static final int TORCH_PORT_DISTANCE = 101;

    /** Launchers that give a rank and a size, but no way to meet. */
    private static final List<Names> OTHERS = List.of(
            new Names("PMI_RANK", "PMI_SIZE"),
            new Names("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
            new Names("FLUX_TASK_RANK", "FLUX_JOB_SIZE"));

    private static final Names TORCH = new Names("RANK", "WORLD_SIZE");
    private static final Names OPEN_MPI = new Names("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");

    private final Settings settings;
    private final Variables variables;

    private Launchers(Settings settings) {
        this.settings = settings;
        this.variables = new Variables(settings.environment());
    }

    /**
     * Returns the launch that started this process, or null if it is a job of one.
     *
     * @throws GdaException if it is one of several tasks that cannot be joined
     */
    public static @Nullable Launch detect(Settings settings) {
        return new Launchers(settings).detect();
    }

    /** Returns the variables from which {@link #detect} gives this rank of a job whose rendezvous is already open. */
    public static Map<String, String> environment(int rank, int size, Secret secret, InetSocketAddress rendezvous) {
        return Map.of(
                RANK.variable(),
                Integer.toString(rank),
                SIZE.variable(),
                Integer.toString(size),
                RENDEZVOUS.variable(),
                Addresses.format(rendezvous),
                RENDEZVOUS_OPEN.variable(),
                "1",
                Secrets.VARIABLE,
                secret.reveal());
    }

    /** Returns settings in which an {@link #environment} wins over any other source of rank and size. */
    public static Settings overriding(Settings base, Map<String, String> place) {
        Map<String, String> all = new HashMap<>(base.environment());
        all.putAll(place);
        Settings.Builder builder = base.toBuilder().environment(all);
        for (Setting<?> setting : List.of(RANK, SIZE, RENDEZVOUS, RENDEZVOUS_OPEN)) {
            builder.set(setting.name(), place.getOrDefault(setting.variable(), ""));
        }
        return builder.build();
    }

    private @Nullable Launch detect() {
        if (settings.get(RANK) >= 0 || settings.get(SIZE) > 0) {
            return explicit();
        }
        // A pod's or a script's WORLD_SIZE=1 says nothing of the launchers that are started inside it.
        if (variables.has(TORCH.rank())
                && (variables.number(TORCH.size(), 1) > 1 || variables.has("TORCHELASTIC_RUN_ID"))) {
            return join(torch());
        }
        boolean pmix = variables.has("PMIX_RANK") && variables.has("PMIX_NAMESPACE");
        if (variables.has(OPEN_MPI.size())) {
            Tasks tasks = tasks(OPEN_MPI);
            boolean needsPmix = tasks.size() > 1 && settings.get(RENDEZVOUS).isEmpty();
            return pmix && needsPmix ? PmixLaunch.detect(settings) : join(tasks);
        }
        Tasks step = Slurm.step(variables);
        if (pmix) {
            boolean stepServes = step != null
                    && step.rank() == variables.number("PMIX_RANK", -1)
                    && variables.text("PMIX_NAMESPACE").startsWith("slurm")
                    && (step.size() == 1 || !settings.get(RENDEZVOUS).isEmpty());
            return step != null && stepServes ? join(step) : PmixLaunch.detect(settings);
        }
        for (Names names : OTHERS) {
            // A rank with no size still shows a launch, which is refused unless Slurm says the rest.
            if (variables.has(names.size()) || (step == null && variables.has(names.rank()))) {
                Tasks tasks = tasks(names);
                // 'srun --mpi=pmi2' sets both kinds, and Slurm's say where to meet.
                return join(step != null && step.size() == tasks.size() && step.rank() == tasks.rank() ? step : tasks);
            }
        }
        if (step != null) {
            return join(step);
        }
        if (variables.number(TORCH.size(), 1) > 1) {
            throw new GdaException("Cannot join the job: WORLD_SIZE is " + variables.text(TORCH.size())
                    + ", but RANK is not set. Set it for each task, or set GDA_SIZE=1 to run alone.");
        }
        return null;
    }

    private @Nullable Launch explicit() {
        int rank = settings.get(RANK);
        int size = settings.get(SIZE);
        if (size == 1 && rank <= 0) {
            return null;
        }
        if (rank < 0 || size == 0) {
            throw new GdaException("Cannot join the job: GDA_RANK and GDA_SIZE go together. Set both, or neither.");
        }
        Tasks tasks = new Tasks("GDA_RANK and GDA_SIZE", rank, size, "", null, false);
        if (settings.get(RENDEZVOUS_OPEN)) {
            return new Launch(rank, size, tasks.secret(settings), rendezvous(tasks), null);
        }
        return join(tasks);
    }

    private Tasks torch() {
        Tasks tasks = tasks(TORCH);
        int master = (int) variables.number("MASTER_PORT", TORCH_DEFAULT_PORT, MAX_PORT);
        int port =
                master + TORCH_PORT_DISTANCE > MAX_PORT ? master - TORCH_PORT_DISTANCE : master + TORCH_PORT_DISTANCE;
        return new Tasks(
                tasks.source(),
                tasks.rank(),
                tasks.size(),
                variables.text("TORCHELASTIC_RUN_ID"),
                variables.has("MASTER_ADDR")
                        ? InetSocketAddress.createUnresolved(variables.text("MASTER_ADDR"), port)
                        : null,
                variables.number("LOCAL_WORLD_SIZE", 0) == tasks.size());
    }

    private Tasks tasks(Names names) {
        return Tasks.read(variables, names.rank(), names.size());
    }

    /** Has rank 0 open the rendezvous at an address that all ranks know beforehand. */
    private @Nullable Launch join(Tasks tasks) {
        if (tasks.size() == 1) {
            return null;
        }
        InetSocketAddress address = rendezvous(tasks);
        Secret secret = tasks.secret(settings);
        MeetingPlace place = tasks.oneHost() && settings.get(RENDEZVOUS).isEmpty()
                ? MeetingPlace.loopback(address.getPort())
                : MeetingPlace.named(address, settings);
        Launch.Hosting hosting = tasks.rank() == 0 ? new Launch.Hosting(place.listenAt(), _ -> {}) : null;
        return new Launch(tasks.rank(), tasks.size(), secret, place.reachAt(), hosting);
    }

    private InetSocketAddress rendezvous(Tasks tasks) {
        String given = settings.get(RENDEZVOUS);
        if (!given.isEmpty()) {
            try {
                return Addresses.parse(given);
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException(
                        "'" + given + "' is not valid for " + RENDEZVOUS.variable() + ": " + e.getMessage(), e);
            }
        }
        InetSocketAddress suggested = tasks.rendezvous();
        if (suggested == null) {
            throw tasks.cannotJoin("nothing says where they meet. Set " + RENDEZVOUS.variable()
                    + " to HOST:PORT on rank 0's host, and " + Secrets.FILE.variable());
        }
        int port = settings.get(PORT);
        return port == 0 ? suggested : InetSocketAddress.createUnresolved(suggested.getHostString(), port);
    }

    private record Names(String rank, String size) {}
}
