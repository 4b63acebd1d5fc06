import dev.gda.shmem.Compare
import dev.gda.shmem.DataType
import dev.gda.shmem.ReduceOp
import dev.gda.shmem.Shmem
import dev.gda.shmem.SignalOp
import java.lang.foreign.MemorySegment
import java.lang.foreign.ValueLayout.JAVA_LONG

/** Four PEs, as threads, pass their numbers round a ring and add them up. For processes, use `Shmem.run { ... }`. */
fun main() = Shmem.launch(4) { shmem ->
    val me = shmem.myPe()
    val inbox = shmem.malloc(8)
    val arrived = shmem.malloc(8)

    shmem.createContext().use { context ->
        val number = MemorySegment.ofArray(longArrayOf(me.toLong()))
        context.putSignal(inbox, 0, number, 0, 8, arrived, 0, 1, SignalOp.SET, (me + 1) % shmem.nPes())
    }
    shmem.waitUntilSignal(arrived, 0, Compare.EQ, 1)

    val sum = LongArray(1)
    shmem.world().allReduce(MemorySegment.ofArray(sum), inbox, DataType.LONG, ReduceOp.SUM)
    println("PE $me got ${inbox.get(JAVA_LONG, 0)} from its left; the sum is ${sum[0]}")

    // The team is null on the PEs outside it, and the compiler knows.
    shmem.world().splitStrided(0, 2, 2)?.use { even -> println("PE $me is number ${even.myPe()} of the even ones") }
}
