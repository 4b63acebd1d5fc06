package dev.gda.job.control;

import dev.gda.api.Settings;
import dev.gda.job.launch.Launch;
import dev.gda.link.Secret;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** Joins a job. */
public final class Bootstrap {
    private Bootstrap() {}

    /**
     * Joins the launch's job, or makes a job of one if there is no launch, and returns the group of all ranks.
     *
     * @param threadExit for a rank that is a thread: what takes the place of ending the process
     */
    public static MeshGroup join(@Nullable Launch launch, Settings settings, @Nullable IntConsumer threadExit) {
        if (launch == null || launch.size() == 1) {
            return world(new Member(0, 1, settings, threadExit));
        }
        Secret.loadAhead();
        Member member = new Member(launch.rank(), launch.size(), settings, threadExit);
        try (RendezvousServer server = host(launch, settings)) {
            member.connect(
                    server == null ? launch : launch.opened(server.address().getPort()));
            MeshGroup world = world(member);
            // After this every rank has its roster, and the rendezvous can go.
            world.exchange("join", new byte[0], settings.get(Settings.STARTUP));
            return world;
        } catch (RuntimeException e) {
            member.abort("it could not join: " + e.getMessage());
            member.close();
            throw e;
        }
    }

    private static MeshGroup world(Member member) {
        return new MeshGroup(member, member.allRanks(), 0);
    }

    private static @Nullable RendezvousServer host(Launch launch, Settings settings) {
        Launch.Hosting hosting = launch.hosting();
        return hosting == null
                ? null
                : new RendezvousServer(
                        launch.size(), launch.secret(), hosting.listenAt(), settings.get(Settings.LIVENESS));
    }
}
