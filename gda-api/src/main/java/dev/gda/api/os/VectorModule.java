package dev.gda.api.os;

/** The JDK's optional {@code jdk.incubator.vector}. */
public final class VectorModule {
    public static final String NAME = "jdk.incubator.vector";

    private VectorModule() {}

    /** Tells whether {@code user} can use it. It need not be in the boot layer: {@code gda run} adds it later. */
    public static boolean isReadBy(Class<?> user) {
        try {
            return user.getModule()
                    .canRead(Class.forName(NAME + ".VectorShape", false, user.getClassLoader())
                            .getModule());
        } catch (ClassNotFoundException absent) {
            return false;
        }
    }
}
