package dev.gda.link;

import dev.gda.api.Setting;
import dev.gda.api.os.Networks;
import dev.gda.api.spi.SettingSource;
import java.util.List;

/** The settings that jobs and nodes share. */
public final class LinkSettings implements SettingSource {
    /** For {@link java.util.ServiceLoader}. */
    public LinkSettings() {}

    @Override
    public List<Setting<?>> settings() {
        return List.of(HostIdentity.HOST, Secrets.FILE, Networks.BIND, Networks.BIND_ONLY);
    }
}
