import dev.gda.gin.Gin
import dev.gda.shmem.Shmem
import kotlin.reflect.typeOf

/** Prints the type that the compiler gave a value. One of unknown nullness would end in an exclamation mark. */
inline fun <reified T> show(call: String, @Suppress("unused") value: T) =
    println("$call: " + typeOf<T>().toString().substringBefore(" ").substringAfterLast("."))

fun main() {
    val shmem = Shmem.init()
    shmem.use {
        show("world", it.world())
        show("splitStrided", it.world().splitStrided(0, 1, 1))
    }
    println("closed: ${!shmem.isOpen}")
    Gin.run { gin -> show("allocate", gin.allocate(8)) }
}
