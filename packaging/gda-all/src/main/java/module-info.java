/** Every interface and every provider of GDA, for one {@code requires}. It has no code of its own. */
module dev.gda.all {
    requires transitive dev.gda.shmem;
    requires transitive dev.gda.gin;
    requires transitive dev.gda.ep;
    requires transitive dev.gda.server;
    requires transitive dev.gda.gpu;
    requires transitive dev.gda.mux;
    requires dev.gda.shm;
    requires dev.gda.ucx;
    requires dev.gda.verbs;
    requires dev.gda.mlx5;
    requires dev.gda.bnxt;
    requires dev.gda.ionic;
}
