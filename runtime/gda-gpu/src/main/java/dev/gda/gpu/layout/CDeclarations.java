package dev.gda.gpu.layout;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The structs, enums and integer constants of some C++ source, so that the host lays out by name what a kernel reads. A
 * field is a number, a pointer, an enum, a struct or an array of those; functions and static members are skipped.
 * Thread-safe.
 */
public final class CDeclarations {
    private static final Map<String, ValueLayout> NUMBERS =
            Map.of("u16", JAVA_SHORT, "u32", JAVA_INT, "int", JAVA_INT, "float", JAVA_FLOAT, "u64", JAVA_LONG);
    private static final String ALIGNAS = "(?:alignas\\((\\d+)\\) )?";
    private static final Pattern FIELDS = Pattern.compile(ALIGNAS + "(?:const |struct )?(\\w+)(.+)");
    private static final Pattern DECLARATOR = Pattern.compile("\\s*(\\*)?\\s*(\\w+)(?:\\[(\\w+)])?");

    private final String source;
    private final Map<String, MemoryLayout> structs = new HashMap<>();

    public CDeclarations(String source) {
        this.source = source.replaceAll("//.*", "").replaceAll("\\s+", " ");
    }

    /** Returns a struct of zeros. */
    public CValue create(String struct) {
        return new CValue(layout(struct));
    }

    /** Returns an array of such structs. */
    public CValue createArray(String struct, int length) {
        return new CValue(MemoryLayout.sequenceLayout(length, layout(struct)));
    }

    /** Returns the struct at the start of this memory. */
    public CValue view(String struct, MemorySegment memory) {
        return new CValue(layout(struct), memory);
    }

    public synchronized MemoryLayout layout(String type) {
        MemoryLayout known = NUMBERS.containsKey(type) ? NUMBERS.get(type) : structs.get(type);
        if (known == null) {
            Matcher named =
                    Pattern.compile("enum (?:class )?" + type + " : (\\w+)").matcher(source);
            known = named.find() ? layout(named.group(1)) : parseStruct(type);
            structs.put(type, known);
        }
        return known;
    }

    /** Returns a constant that is declared with a decimal or hexadecimal number, and whose name is unique. */
    public long constant(String name) {
        return Long.decode(
                find("constexpr [^;]*?\\b" + name + " = (\\d\\w*)[,;]").group(1));
    }

    /** Returns the names of an enum by their values. */
    public Map<Long, String> enumerators(String type) {
        Map<Long, String> names = new LinkedHashMap<>();
        long next = 0;
        for (String enumerator : find("enum (?:class )?" + type + " : \\w+ \\{ (.*?),? }")
                .group(1)
                .split(", ", -1)) {
            String[] parts = enumerator.split(" = ", -1);
            next = parts.length > 1 ? Long.decode(parts[1]) : next;
            names.put(next++, parts[0]);
        }
        return names;
    }

    private MemoryLayout parseStruct(String name) {
        Matcher start = find("struct " + ALIGNAS + name + " \\{");
        List<MemoryLayout> members = new ArrayList<>();
        long alignment = alignmentOf(start, 1);
        for (String statement : fieldStatements(start.end())) {
            Matcher fields = match(FIELDS, statement);
            for (String text : fields.group(3).split(",", -1)) {
                Matcher declarator = match(DECLARATOR, text);
                MemoryLayout field = declarator.group(1) != null ? JAVA_LONG : layout(fields.group(2));
                String length = declarator.group(3);
                if (length != null) {
                    field = MemoryLayout.sequenceLayout(
                            Character.isDigit(length.charAt(0)) ? Long.parseLong(length) : constant(length), field);
                }
                long fieldAlignment = alignmentOf(fields, field.byteAlignment());
                alignment = Math.max(alignment, fieldAlignment);
                pad(members, fieldAlignment);
                members.add(field.withName(declarator.group(2)));
            }
        }
        pad(members, alignment);
        return MemoryLayout.structLayout(members.toArray(MemoryLayout[]::new)).withByteAlignment(alignment);
    }

    /** Returns the statements of the body that starts here, without any inner body, and but for what takes no room. */
    private List<String> fieldStatements(int body) {
        List<String> statements = new ArrayList<>();
        StringBuilder statement = new StringBuilder();
        for (int at = body, depth = 0; depth >= 0; at++) {
            char next = source.charAt(at);
            depth += next == '{' ? 1 : next == '}' ? -1 : 0;
            if (depth == 0 && next != ';' && next != '}') {
                statement.append(next);
            } else if (depth == 0) {
                String text = statement.toString().strip();
                boolean takesRoom = !text.isEmpty()
                        && !text.startsWith("static ")
                        && !text.replace("alignas(", "").contains("(");
                if (takesRoom && next == ';') {
                    statements.add(text);
                }
                if (!takesRoom || next == ';') {
                    statement.setLength(0);
                }
            }
        }
        return statements;
    }

    private static long alignmentOf(Matcher declaration, long natural) {
        return declaration.group(1) == null ? natural : Long.parseLong(declaration.group(1));
    }

    private static void pad(List<MemoryLayout> members, long alignment) {
        long gap = Math.floorMod(
                -members.stream().mapToLong(MemoryLayout::byteSize).sum(), alignment);
        if (gap > 0) {
            members.add(MemoryLayout.paddingLayout(gap));
        }
    }

    private Matcher find(String regex) {
        Matcher found = Pattern.compile(regex).matcher(source);
        if (!found.find()) {
            throw new IllegalArgumentException("The source has no declaration like " + regex);
        }
        return found;
    }

    private static Matcher match(Pattern pattern, String text) {
        Matcher matcher = pattern.matcher(text);
        if (!matcher.matches()) {
            throw new IllegalArgumentException("Cannot lay out the field '" + text + "'");
        }
        return matcher;
    }
}
