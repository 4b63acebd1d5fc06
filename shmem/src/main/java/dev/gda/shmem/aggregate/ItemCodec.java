package dev.gda.shmem.aggregate;

import static java.lang.invoke.MethodType.methodType;
import static java.util.stream.Collectors.joining;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.VarHandle;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.InaccessibleObjectException;
import java.lang.reflect.RecordComponent;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Packs an item, which is a record of primitives or one boxed primitive, with no padding.
 *
 * @param signature the type's name and fields, for PEs to compare
 * @param reader {@code Object read(byte[] buffer, int at)}
 * @param writer {@code void write(byte[] buffer, int at, Object item)}
 */
record ItemCodec(String signature, int bytes, MethodHandle reader, MethodHandle writer) {
    private static final int MOST_FIELDS = 64;

    private static final Map<Class<?>, Integer> BYTES = Map.of(
            boolean.class, 1,
            byte.class, 1,
            short.class, 2,
            char.class, 2,
            int.class, 4,
            float.class, 4,
            long.class, 8,
            double.class, 8);

    static ItemCodec of(Class<?> type) {
        try {
            Class<?> primitive = methodType(type).unwrap().returnType();
            if (BYTES.containsKey(primitive)) {
                MethodHandle same = MethodHandles.identity(primitive);
                return of(primitive.getName(), same, List.of(same));
            }
            return ofRecord(type);
        } catch (ReflectiveOperationException | InaccessibleObjectException e) {
            throw new IllegalArgumentException(
                    "Cannot reach " + type.getName() + ". Make it public in an exported package, or add 'opens "
                            + type.getPackageName() + " to dev.gda.shmem;' to its module.",
                    e);
        }
    }

    private static ItemCodec ofRecord(Class<?> type) throws ReflectiveOperationException {
        RecordComponent[] fields = type.getRecordComponents();
        String rule = "An item is a record of up to " + MOST_FIELDS
                + " primitives (in Kotlin, a @JvmRecord data class), or one number such as a Long, but "
                + type.getName();
        if (fields == null || fields.length > MOST_FIELDS) {
            throw new IllegalArgumentException(rule + (fields == null ? " is no record" : " has " + fields.length));
        }
        List<MethodHandle> accessors = new ArrayList<>();
        for (RecordComponent field : fields) {
            if (!field.getType().isPrimitive()) {
                throw new IllegalArgumentException(
                        rule + " has the field " + field.getType().getSimpleName() + " " + field.getName());
            }
            accessors.add(MethodHandles.lookup().unreflect(opened(field.getAccessor())));
        }
        Class<?>[] types = Stream.of(fields).map(RecordComponent::getType).toArray(Class<?>[]::new);
        return of(
                type.getSimpleName() + Arrays.stream(types).map(Class::getName).collect(joining(", ", "(", ")")),
                MethodHandles.lookup().unreflectConstructor(opened(type.getDeclaredConstructor(types))),
                accessors);
    }

    private static ItemCodec of(String signature, MethodHandle constructor, List<MethodHandle> accessors)
            throws ReflectiveOperationException {
        MethodHandle sum =
                MethodHandles.lookup().findStatic(Integer.class, "sum", methodType(int.class, int.class, int.class));
        MethodType writes = methodType(void.class, byte[].class, int.class, Object.class);
        MethodHandle reader = MethodHandles.dropArguments(constructor, accessors.size(), byte[].class, int.class);
        MethodHandle writer = MethodHandles.empty(writes);
        int bytes = 0;
        // Each turn has the reader fetch its last remaining field itself.
        for (int field = accessors.size() - 1; field >= 0; field--) {
            Class<?> type = accessors.get(field).type().returnType();
            int size = BYTES.getOrDefault(type, 0);
            VarHandle place = MethodHandles.filterCoordinates(
                    size == 1
                            ? MethodHandles.arrayElementVarHandle(byte[].class)
                            : MethodHandles.byteArrayViewVarHandle(type.arrayType(), ByteOrder.nativeOrder()),
                    1,
                    MethodHandles.insertArguments(sum, 1, bytes));
            MethodHandle get = MethodHandles.explicitCastArguments(
                    place.toMethodHandle(VarHandle.AccessMode.GET), methodType(type, byte[].class, int.class));
            MethodHandle set = MethodHandles.explicitCastArguments(
                    place.toMethodHandle(VarHandle.AccessMode.SET), writes.changeParameterType(2, type));
            reader = MethodHandles.foldArguments(reader, field, get);
            writer = MethodHandles.foldArguments(
                    writer,
                    MethodHandles.filterArguments(set, 2, accessors.get(field)).asType(writes));
            bytes += size;
        }
        // An item takes a byte at least, so that items can be counted.
        return new ItemCodec(
                signature, Math.max(1, bytes), reader.asType(reader.type().changeReturnType(Object.class)), writer);
    }

    private static <T extends AccessibleObject> T opened(T member) {
        member.setAccessible(true);
        return member;
    }
}
