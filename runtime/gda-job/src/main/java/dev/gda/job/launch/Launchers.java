package dev.gda.job.launch;

import static dev.gda.job.launch.LaunchSettings.PMIX_LIBRARY;
import static dev.gda.job.launch.LaunchSettings.PORT;
import static dev.gda.job.launch.LaunchSettings.RANK;
import static dev.gda.job.launch.LaunchSettings.RENDEZVOUS;
import static dev.gda.job.launch.LaunchSettings.RENDEZVOUS_OPEN;
import static dev.gda.job.launch.LaunchSettings.SIZE;
import static dev.gda.link.Addresses.MAX_PORT;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.job.launch.pmi.Pmi;
import dev.gda.job.launch.pmi.Pmix;
import dev.gda.link.Addresses;
import dev.gda.link.Secret;
import dev.gda.link.Secrets;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Finds out how this process was started. Launchers nest, and a process inherits the variables of all of them; the
 * innermost is taken to be the first of: GDA's own settings, torchrun, Open MPI, PMI, PMIx, other MPI launchers, Slurm. Rank
 * and size always come from the same one.
 */
public final class Launchers {
    // MASTER_PORT is torchrun's own, and jobs that share a host tend to take the ports right after it.
    private static final int TORCH_DEFAULT_PORT = 29500;
    private static final int TORCH_PORT_DISTANCE = 101;

    private static final Names PMI = new Names("PMI_RANK", "PMI_SIZE");

    /** Launchers that give a rank and a size, but no way to meet. */
    private static final List<Names> OTHERS = List.of(
            PMI, new Names("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"), new Names("FLUX_TASK_RANK", "FLUX_JOB_SIZE"));

    private static final Names TORCH = new Names("RANK", "WORLD_SIZE");
    private static final Names OPEN_MPI = new Names("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE");

    /** A PMI session cannot be opened twice, so later joins of this process use what the first one learnt. */
    private static final Map<String, Optional<Launch>> FROM_PMI = new ConcurrentHashMap<>();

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
            return pmix && needsPmix ? pmix() : join(tasks);
        }
        // Before PMIx and Slurm, whose variables mpiexec's daemons inherit and pass on when srun starts them.
        if (variables.has("PMI_FD") || variables.has("PMI_PORT")) {
            return pmi();
        }
        Tasks step = Slurm.step(variables);
        if (pmix) {
            boolean stepServes = step != null
                    && step.rank() == variables.number("PMIX_RANK", -1)
                    && variables.text("PMIX_NAMESPACE").startsWith("slurm")
                    && (step.size() == 1 || !settings.get(RENDEZVOUS).isEmpty());
            return step != null && stepServes ? join(step) : pmix();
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
        if (variables.has("PMI_ID") || variables.number("MPI_LOCALNRANKS", 1) > 1) {
            throw new GdaException(
                    "Cannot join the job: mpiexec started this task, but neither PMI_FD nor PMI_PORT is set."
                            + " Pass its environment on unchanged, or set GDA_SIZE=1 to run alone.");
        }
        return null;
    }

    private @Nullable Launch pmix() {
        return PmiLaunch.through(
                new Pmix(settings.get(PMIX_LIBRARY), settings.get(Settings.STARTUP)), settings, _ -> {});
    }

    private @Nullable Launch pmi() {
        String session = variables.text("PMI_FD") + " " + variables.text("PMI_PORT") + " " + variables.text("PMI_ID");
        Optional<Launch> earlier = FROM_PMI.get(session);
        if (earlier != null) {
            return earlier.orElse(null);
        }
        Duration limit = settings.get(Settings.STARTUP);
        Pmi pmi;
        if (variables.has("PMI_FD")) {
            Tasks tasks = tasks(PMI);
            if (tasks.size() == 1 || !settings.get(RENDEZVOUS).isEmpty()) {
                return join(tasks);
            }
            pmi = Pmi.overDescriptor(
                    (int) variables.number("PMI_FD", 0, Integer.MAX_VALUE), tasks.rank(), tasks.size(), limit);
        } else if (variables.has("PMI_ID")) {
            int id = (int) variables.number("PMI_ID", 0, Integer.MAX_VALUE);
            pmi = Pmi.overPort(address("PMI_PORT", variables.text("PMI_PORT")), id, limit);
        } else {
            throw new GdaException("Cannot join the job: PMI_PORT and PMI_ID go together, and only one is set."
                    + " Set both, or set GDA_SIZE=1 to run alone.");
        }
        if (pmi.size() > 1 && settings.get(RENDEZVOUS).isEmpty()) {
            return PmiLaunch.through(pmi, settings, again -> FROM_PMI.put(session, Optional.of(again)));
        }
        Launch launch = join(new Tasks("PMI_PORT and PMI_ID", pmi.rank(), pmi.size(), "", null, false));
        pmi.finish();
        FROM_PMI.put(session, Optional.ofNullable(launch));
        return launch;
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
        RendezvousAddresses place = tasks.oneHost() && settings.get(RENDEZVOUS).isEmpty()
                ? RendezvousAddresses.loopback(address.getPort())
                : RendezvousAddresses.named(address, settings);
        Launch.Hosting hosting = tasks.rank() == 0 ? new Launch.Hosting(place.listenAt(), _ -> {}) : null;
        return new Launch(tasks.rank(), tasks.size(), secret, place.reachAt(), hosting);
    }

    private InetSocketAddress rendezvous(Tasks tasks) {
        String given = settings.get(RENDEZVOUS);
        if (!given.isEmpty()) {
            return address(RENDEZVOUS.variable(), given);
        }
        InetSocketAddress suggested = tasks.rendezvous();
        if (suggested == null) {
            throw tasks.cannotJoin("nothing says where they meet. Set " + RENDEZVOUS.variable()
                    + " to HOST:PORT on rank 0's host, and " + Secrets.FILE.variable());
        }
        int port = settings.get(PORT);
        return port == 0 ? suggested : InetSocketAddress.createUnresolved(suggested.getHostString(), port);
    }

    private static InetSocketAddress address(String variable, String text) {
        try {
            return Addresses.parse(text);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "'" + text + "' is not valid for " + variable + ": " + e.getMessage(), e);
        }
    }

    private record Names(String rank, String size) {}
}
