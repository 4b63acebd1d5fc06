import dev.gda.shmem.Shmem;

/** Prints what the C twins print. */
final class Report {
    private Report() {}

    static void print(Shmem shmem, String name, long result, long startNanos) {
        long nanos = System.nanoTime() - startNanos;
        if (shmem.myPe() == 0) {
            System.out.println("result\t0\t" + result + "\t-\n" + name + "\t0\t" + nanos + "\tns");
        }
    }
}
