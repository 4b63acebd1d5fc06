package dev.gda.job.check;

/**
 * A place where a program calls the library.
 *
 * @param rank the caller's rank in the job
 * @param number counts that rank's sites
 * @param call the library's method
 * @param line the program's method and line
 */
record CallSite(int rank, int number, String call, String line) {
    /** Returns a line of a report. */
    String describe(String action) {
        return "\n  rank " + rank + ": " + call + " " + action + ", at " + line;
    }
}
