package dev.gda.ep;

/** Whether the classes that use the Vector API can be loaded. */
final class Vectors {
    static final boolean AVAILABLE = ModuleLayer.boot()
            .findModule("jdk.incubator.vector")
            .filter(Vectors.class.getModule()::canRead)
            .isPresent();

    private Vectors() {}
}
