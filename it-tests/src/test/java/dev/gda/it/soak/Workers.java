package dev.gda.it.soak;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Threads;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/** Some threads, and what they threw. It never interrupts them, since that would hide a hang. */
final class Workers {
    private final List<Thread> threads = new ArrayList<>();
    private final List<Throwable> failures = new CopyOnWriteArrayList<>();
    private final Consumer<Throwable> onFailure;

    Workers(Consumer<Throwable> onFailure) {
        this.onFailure = onFailure;
    }

    Thread start(String name, Runnable work) {
        Thread thread = Threads.startDaemon("soak-" + name, () -> attempt(work));
        threads.add(thread);
        return thread;
    }

    /** Repeats a step until it throws. */
    void startLoop(String name, Runnable step) {
        start(name, () -> {
            while (true) {
                step.run();
                Waiter.giveWay(); // there are many more threads than cores
            }
        });
    }

    /** Does work on the calling thread, as one of the workers. */
    void attempt(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | Error e) {
            failures.add(e);
            onFailure.accept(e);
        }
    }

    List<Thread> threads() {
        return threads;
    }

    boolean isBusy() {
        return threads.stream().anyMatch(Thread::isAlive);
    }

    boolean hasFailed() {
        return !failures.isEmpty();
    }

    /** Waits for all, and returns their failures, the earliest first. */
    List<Throwable> join() {
        threads.forEach(Threads::join);
        return failures;
    }

    /** Waits for all, and throws the failure that says most, with the others suppressed. */
    void finish() {
        if (join().isEmpty()) {
            return;
        }
        Throwable worst = failures.stream()
                .filter(failure -> !Checks.isReported(failure))
                .findFirst()
                .orElse(failures.getFirst());
        failures.stream().filter(failure -> !failure.equals(worst)).forEach(worst::addSuppressed);
        if (worst instanceof Error error) {
            throw error;
        }
        throw (RuntimeException) worst;
    }
}
