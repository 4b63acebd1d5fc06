package dev.gda.testing;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.BiConsumer;

/**
 * Checks the numbers of a binding by compiling a C program against the installed headers. {@link #struct} and
 * {@link #constants} take every static field of a class, so that a number added later cannot go unchecked.
 */
public final class HeaderCheck {
    private final StringBuilder source = new StringBuilder("#include <stddef.h>\n#include <stdio.h>\n");
    private final List<Claim> claims = new ArrayList<>();
    private final String[] flags;

    /** Skips the test, in the manner of {@link Prerequisites}, if gcc with these flags does not find the header. */
    public HeaderCheck(String header, String debianPackage, String... flags) {
        CCompiler.requireHeader(header, debianPackage, flags);
        this.flags = flags.clone();
        include(header);
    }

    public HeaderCheck include(String header) {
        source.append("#include <").append(header).append(">\n");
        return this;
    }

    /** Claims that any C expression has this value. */
    public HeaderCheck value(String expression, long java) {
        claims.add(new Claim(expression, java));
        return this;
    }

    public HeaderCheck size(String type, long java) {
        return value("sizeof(" + type + ")", java);
    }

    public HeaderCheck offset(String type, String member, long java) {
        return value("offsetof(" + type + ", " + member + ")", java);
    }

    /** Claims that each static number of {@code holder} equals the C constant of that name with {@code prefix}. */
    public HeaderCheck constants(Class<?> holder, String prefix) {
        forEachConstant(holder, (name, value) -> value(prefix + name, ((Number) value).longValue()));
        return this;
    }

    /**
     * Claims that the static fields of {@code holder} describe a struct. {@code SIZE} is its size, and {@code ROOM} at
     * least that. Any other names a member in upper case, with {@code __} for a dot, and is either its offset or an
     * object with the methods {@code offset()} and {@code bytes()}.
     */
    public HeaderCheck struct(Class<?> holder, String type) {
        forEachConstant(holder, (name, value) -> {
            String member = name.toLowerCase(Locale.ROOT).replace("__", ".");
            if (!(value instanceof Number number)) {
                offset(type, member, property(value, "offset"));
                size("((" + type + " *) 0)->" + member, property(value, "bytes"));
            } else if (name.equals("SIZE")) {
                size(type, number.longValue());
            } else if (name.equals("ROOM")) {
                value("sizeof(" + type + ") <= " + number, 1);
            } else {
                offset(type, member, number.longValue());
            }
        });
        return this;
    }

    /** As {@link #struct} for each class nested in {@code holder}: {@code SendWr} is {@code struct prefix_send_wr}. */
    public HeaderCheck structsIn(Class<?> holder, String prefix) {
        for (Class<?> nested : holder.getDeclaredClasses()) {
            String name = nested.getSimpleName().replaceAll("[A-Z]", "_$0").toLowerCase(Locale.ROOT);
            struct(nested, "struct " + prefix + name);
        }
        return this;
    }

    /** Builds and runs the program in {@code folder}, and fails with every claim that is wrong. */
    public void verify(Path folder) {
        if (claims.isEmpty()) {
            throw new AssertionError("Nothing was claimed");
        }
        StringBuilder program = new StringBuilder(source).append("int main(void) {\n");
        for (Claim claim : claims) {
            program.append("    printf(\"%lld\\n\", (long long) (" + claim.expression() + "));\n");
        }
        Path binary = CCompiler.program(folder.resolve("header-check"), program + "}\n", flags);
        List<String> values = CCompiler.run(List.of(binary.toString())).lines().toList();
        List<String> wrong = new ArrayList<>();
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            if (Long.parseLong(values.get(i)) != claim.java()) {
                wrong.add(claim.expression() + " is " + values.get(i) + " in C, but " + claim.java() + " in Java");
            }
        }
        if (!wrong.isEmpty()) {
            throw new AssertionError(String.join("\n", wrong));
        }
    }

    private static void forEachConstant(Class<?> holder, BiConsumer<String, Object> action) {
        for (Field field : holder.getDeclaredFields()) {
            if (Modifier.isStatic(field.getModifiers()) && !field.isSynthetic()) {
                try {
                    field.setAccessible(true);
                    action.accept(field.getName(), field.get(null));
                } catch (IllegalAccessException e) {
                    throw new LinkageError(e.toString(), e);
                }
            }
        }
    }

    private static long property(Object owner, String name) {
        try {
            Method method = owner.getClass().getMethod(name);
            method.setAccessible(true);
            return ((Number) method.invoke(owner)).longValue();
        } catch (ReflectiveOperationException e) {
            throw new LinkageError(e.toString(), e);
        }
    }

    private record Claim(String expression, long java) {}
}
