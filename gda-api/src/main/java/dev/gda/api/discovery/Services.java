package dev.gda.api.discovery;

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
}
