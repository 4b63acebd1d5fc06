package dev.gda.cli.run;

import dev.gda.api.os.Libc;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Where a rank starts: ties its life to the launcher's, then calls the program's {@code main}. */
public final class RankMain {
    /** Starts the line in which a rank says why it cannot run the program. */
    static final String CANNOT_START = "Cannot start the program: ";

    private static final int PR_SET_PDEATHSIG = 1;
    private static final int SIGKILL = 9;

    private RankMain() {}

    /** Takes the launcher's process id (0 under another launcher), the main class, and the program's arguments. */
    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        long launcher = Long.parseLong(args[0]);
        if (launcher != 0) {
            // The kernel does this even to a rank that is stopped or stuck. The launcher may be gone already.
            Libc.call("prctl", PR_SET_PDEATHSIG, SIGKILL);
            if (Libc.call("getppid") != launcher) {
                Runtime.getRuntime().halt(1);
            }
        }
        preferTheProgramsLogging();
        Jdk.addVectorModule();
        try {
            callMain(args[1], Arrays.copyOfRange(args, 2, args.length));
        } catch (InvocationTargetException | ExceptionInInitializerError e) {
            Thread thread = Thread.currentThread();
            thread.getUncaughtExceptionHandler().uncaughtException(thread, e instanceof Error ? e : e.getCause());
            // Other threads must not keep a failed rank alive, or the job would hang.
            System.exit(1);
        }
    }

    /** Follows the rules of the {@code java} command: static or not, with arguments or without. */
    private static void callMain(String name, String[] arguments) throws ReflectiveOperationException {
        Class<?> type;
        try {
            type = Class.forName(name.replace('/', '.'), false, ClassLoader.getSystemClassLoader());
        } catch (ClassNotFoundException | NoClassDefFoundError e) {
            cannotStart("the class " + name + " was not found (" + e + "). Give its full name, and its folder or jar"
                    + " with -cp; a source file's name must end in .java.");
            return;
        }
        Method main = findMain(type, String[].class);
        main = main == null ? findMain(type) : main;
        if (main == null) {
            cannotStart(name + " has no method 'void main(String[] args)' or 'void main()'.");
            return;
        }
        Object instance = null;
        if (!Modifier.isStatic(main.getModifiers())) {
            Constructor<?> constructor = type.getDeclaredConstructor();
            constructor.setAccessible(true);
            instance = constructor.newInstance();
        }
        main.setAccessible(true);
        main.invoke(instance, main.getParameterCount() == 0 ? new Object[0] : new Object[] {arguments});
    }

    private static @Nullable Method findMain(Class<?> type, Class<?>... parameters) {
        for (Class<?> at = type; at != null; at = at.getSuperclass()) {
            for (Method[] methods : List.of(at.getDeclaredMethods(), at.getMethods())) {
                for (Method method : methods) {
                    if (method.getName().equals("main")
                            && Arrays.equals(method.getParameterTypes(), parameters)
                            && method.getReturnType() == void.class
                            && !Modifier.isPrivate(method.getModifiers())) {
                        return method;
                    }
                }
            }
        }
        return null;
    }

    private static void cannotStart(String why) {
        System.err.println(CANNOT_START + why);
        System.exit(1);
    }

    /** The library's SLF4J back end comes first on the class path, so a second one is the program's own. */
    private static void preferTheProgramsLogging() throws IOException {
        List<URL> found = Collections.list(
                ClassLoader.getSystemResources("META-INF/services/org.slf4j.spi.SLF4JServiceProvider"));
        if (found.size() < 2 || System.getProperty("slf4j.provider") != null) {
            return;
        }
        try (InputStream in = found.get(1).openStream()) {
            new String(in.readAllBytes(), StandardCharsets.UTF_8)
                    .lines()
                    .map(line -> line.replaceFirst("#.*", "").strip())
                    .filter(line -> !line.isEmpty())
                    .findFirst()
                    .ifPresent(provider -> System.setProperty("slf4j.provider", provider));
        }
        System.getProperties().putIfAbsent("slf4j.internal.verbosity", "warn");
    }
}
