import dev.gda.shmem.ReduceOp
import dev.gda.shmem.Shmem

/** Four PEs, as threads, pass their numbers round a ring and add them up. For processes, use `Shmem.run { ... }`. */
fun main() = Shmem.launch(4) { shmem ->
    val me = shmem.myPe()
    val next = (me + 1) % shmem.nPes()
    val inbox = shmem.mallocLongs(1)

    inbox[next, 0] = me.toLong()
    shmem.barrierAll()
    check(inbox[next, 0] == me.toLong())

    val sum = shmem.world().allReduce(inbox[0], ReduceOp.SUM)
    println("PE $me got ${inbox[0]} from its left; the sum is $sum")

    // The team is null on the PEs outside it, and the compiler knows.
    shmem.world().splitStrided(0, 2, 2)?.use { even -> println("PE $me is number ${even.myPe()} of the even ones") }
}
