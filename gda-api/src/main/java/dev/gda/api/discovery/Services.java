package dev.gda.api.discovery;

import dev.gda.api.Setting;
import dev.gda.api.spi.SettingSource;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.function.Consumer;

/** Loads services so that one that is broken does not hide the others. */
public final class Services {
    /** The loader's iterator need not get past an error. */
    private static final int MAX_BROKEN = 64;

    private Services() {}

    public static <S> List<S> loadAll(ServiceLoader<S> loader, Consumer<Error> broken) {
        List<S> found = new ArrayList<>();
        Iterator<S> services = loader.iterator();
        for (int errors = 0; errors < MAX_BROKEN; ) {
            try {
                if (!services.hasNext()) {
                    break;
                }
                found.add(services.next());
            } catch (ServiceConfigurationError | LinkageError e) {
                errors++;
                broken.accept(e);
            }
        }
        return found;
    }

    /** Returns what the sources declare. One that is broken has no settings to misspell, and is reported where it is used. */
    public static List<Setting<?>> settingsOf(ServiceLoader<? extends SettingSource> loader) {
        List<Setting<?>> all = new ArrayList<>();
        for (SettingSource source : loadAll(loader, _ -> {})) {
            try {
                all.addAll(source.settings());
            } catch (LinkageError lacksADependency) {
                // As above.
            }
        }
        return all;
    }
}
