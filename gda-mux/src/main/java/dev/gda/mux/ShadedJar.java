package dev.gda.mux;

import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.net.JarURLConnection;
import java.net.URL;
import java.util.List;
import java.util.Objects;
import java.util.jar.JarEntry;
import org.jspecify.annotations.Nullable;

/**
 * Notices providers that were lost when jars were merged into one. Each brings a file of the same name in
 * {@code META-INF/services}, and a careless merge keeps only one of those.
 */
final class ShadedJar {
    private static final String CLASS = ".class";

    private ShadedJar() {}

    /** Tells, cheaply, whether this module and gda-api come from one place. */
    static boolean isInUse() {
        return Objects.equals(
                ShadedJar.class.getProtectionDomain().getCodeSource(),
                Provider.class.getProtectionDomain().getCodeSource());
    }

    /** Returns the problem, if this module's jar has providers of GDA's own that are not among those {@code loaded}. */
    static @Nullable ProviderUnavailableException lostProviders(List<Provider> loaded) {
        List<String> lost = providerClasses().stream()
                .filter(name -> loaded.stream()
                        .noneMatch(provider -> provider.getClass().getName().equals(name)))
                .filter(ShadedJar::isProvider)
                .sorted()
                .toList();
        if (lost.isEmpty()) {
            return null;
        }
        return new ProviderUnavailableException(
                "This shaded jar has lost providers: it holds " + lost + ", but its META-INF/services/"
                        + Provider.class.getName() + " does not list them.",
                "Merge the service files when you build it, with Maven Shade's ServicesResourceTransformer or"
                        + " Gradle Shadow's mergeServiceFiles().");
    }

    private static List<String> providerClasses() {
        // Not a constant, because shading may also move the packages.
        String mux = ShadedJar.class.getPackageName();
        String root = mux.substring(0, mux.lastIndexOf('.') + 1).replace('.', '/');
        URL self = ShadedJar.class.getResource(ShadedJar.class.getSimpleName() + CLASS);
        try {
            if (self == null || !(self.openConnection() instanceof JarURLConnection jar)) {
                return List.of();
            }
            jar.setUseCaches(false);
            try (var file = jar.getJarFile()) {
                return file.stream()
                        .map(JarEntry::getName)
                        .filter(name -> name.startsWith(root) && name.endsWith("Provider" + CLASS))
                        .map(name -> name.substring(0, name.length() - CLASS.length())
                                .replace('/', '.'))
                        .toList();
            }
        } catch (IOException unreadable) {
            return List.of();
        }
    }

    private static boolean isProvider(String name) {
        try {
            Class<?> type = Class.forName(name, false, ShadedJar.class.getClassLoader());
            return Provider.class.isAssignableFrom(type)
                    && Modifier.isPublic(type.getConstructor().getModifiers());
        } catch (ReflectiveOperationException | LinkageError notOne) {
            return false;
        }
    }
}
