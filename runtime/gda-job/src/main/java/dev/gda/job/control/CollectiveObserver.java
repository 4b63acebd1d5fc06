package dev.gda.job.control;

/** Takes part in all of a rank's collectives over the control links. It is how the checking mode learns of them. */
public interface CollectiveObserver {
    /** A rank's stay in one collective. */
    interface Stay extends AutoCloseable {
        /** Returns what the other members' observers get, which is not empty. */
        byte[] note();

        /** Takes one member's note. */
        void met(byte[] note);

        @Override
        void close();
    }

    Stay enter();

    /** The rank has left its job. */
    void stop();
}
