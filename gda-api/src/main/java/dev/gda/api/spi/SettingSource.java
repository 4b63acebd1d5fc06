package dev.gda.api.spi;

import dev.gda.api.Setting;
import java.util.List;

/**
 * Declares a module's settings, so that a misspelt name is noticed. A module that is no provider offers one as a
 * service. Making one, and asking it, must be cheap and load no library. Thread-safe.
 */
public interface SettingSource {
    /** Returns every setting that the module reads, apart from those that others declare. */
    List<Setting<?>> settings();
}
