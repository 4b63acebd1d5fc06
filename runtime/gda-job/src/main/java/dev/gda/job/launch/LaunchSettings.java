package dev.gda.job.launch;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import dev.gda.link.Addresses;
import java.util.List;

/** The settings by which a process joins its job. */
public final class LaunchSettings implements SettingSource {
    static final Setting<Integer> RANK = Setting.integer("rank", -1, 0, Launch.MAX_RANKS - 1);
    static final Setting<Integer> SIZE = Setting.integer("size", 0, 1, Launch.MAX_RANKS);
    static final Setting<String> RENDEZVOUS = Setting.text("rendezvous", "");

    /** Whether whoever started the ranks has opened the rendezvous; otherwise rank 0 does. */
    static final Setting<Boolean> RENDEZVOUS_OPEN = Setting.flag("rendezvous.open", false);

    static final Setting<Integer> PORT = Setting.integer("port", 0, 1, Addresses.MAX_PORT);
    static final Setting<String> PMIX_LIBRARY = Setting.text("pmix.library", "libpmix.so.2");

    @Override
    public List<Setting<?>> settings() {
        return List.of(RANK, SIZE, RENDEZVOUS, RENDEZVOUS_OPEN, PORT, PMIX_LIBRARY);
    }
}
