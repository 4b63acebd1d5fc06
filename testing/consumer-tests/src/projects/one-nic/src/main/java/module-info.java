module app {
    requires dev.gda.gin;
}
