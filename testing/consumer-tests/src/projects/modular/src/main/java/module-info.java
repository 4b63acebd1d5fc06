module app {
    requires dev.gda.shmem;
}
