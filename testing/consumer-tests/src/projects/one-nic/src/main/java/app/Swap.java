package app;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;

public class Swap {
    private static final int ARRIVED = 0;

    public static void main(String[] args) {
        Gin.launch(2, gin -> {
            Window window = gin.allocate(16);
            GinContext context = gin.createContext(ContextOptions.DEFAULT.withSignals(1));
            window.segment().set(JAVA_LONG, 0, 100 + gin.rank());

            context.put(1 - gin.rank(), window, 8, window, 0, 8, ARRIVED);
            context.waitSignal(ARRIVED, 1);
            System.out.println("rank " + gin.rank() + " got " + window.segment().get(JAVA_LONG, 8));
        });
    }
}
