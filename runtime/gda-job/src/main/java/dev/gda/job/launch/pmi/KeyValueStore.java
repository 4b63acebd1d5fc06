package dev.gda.job.launch.pmi;

/** A session with a launcher, which keeps small values for the ranks that it started. Not thread-safe. */
public interface KeyValueStore {
    int rank();

    int size();

    /** Publishes up to 512 bytes under a key that this rank has not used. */
    void put(String key, byte[] value);

    /** Collective. Afterwards every rank's earlier puts can be read. */
    void fence();

    byte[] get(int rank, String key);

    /** Ends the session. Left out after a failure, so that the launcher ends the job when this process exits. */
    void finish();
}
