package dev.gda.consumer;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A fenced block of the manual, and the source files that it stands for. Those keep the page's line numbers.
 *
 * @param page the file that it is in
 * @param line the number of its first line of code
 * @param given the variables that it assumes, as a parameter list
 * @param code what is between the fences
 */
record CodeBlock(String page, int line, String given, String code) {
    private static final Pattern HEADER = Pattern.compile("(?m)^ *(import|package) .*$");
    private static final List<String> USUAL_PACKAGES = List.of(
            "java.lang.foreign",
            "java.nio",
            "java.nio.file",
            "java.time",
            "java.util",
            "java.util.concurrent",
            "org.junit.jupiter.api");
    private static final List<String> USUAL_STATICS =
            List.of("java.lang.foreign.ValueLayout", "org.junit.jupiter.api.Assertions");
    private static final List<String> EXPORTED = Checkout.exportedPackages();

    static List<CodeBlock> inManual(String language) throws IOException {
        return Checkout.manual().stream()
                .flatMap(file -> in(Checkout.ROOT.relativize(file).toString(), Checkout.read(file), language))
                .toList();
    }

    static Stream<CodeBlock> in(String page, String text, String language) {
        return Pattern.compile("(?ms)(?:<!-- *given:([^\\n]*?)-->\\s*)?^ *```" + language + " *\\n(.*?)^ *```")
                .matcher(text)
                .results()
                .map(match -> new CodeBlock(
                        page,
                        (int) text.substring(0, match.start(2)).lines().count() + 1,
                        match.group(1) == null ? "" : match.group(1).strip(),
                        match.group(2)));
    }

    /** Returns an identifier that no other block has. */
    String name() {
        return toString().replaceAll("\\W", "_");
    }

    boolean isModule() {
        return Pattern.compile("(?m)^module ").matcher(code).find();
    }

    String asJavaModule() {
        return "\n".repeat(line - 1) + code;
    }

    String asJavaStatements() {
        return wrap(imports("static "), "class Block { void run(" + given + ") throws Throwable {", "}}");
    }

    String asJavaMembers() {
        return wrap(imports("static "), "record Block(" + given + ") {", "}").replace("record Block()", "class Block");
    }

    String asKotlin() {
        String header = "package " + name() + "; " + imports("");
        return Pattern.compile("(?m)^(fun|class) ").matcher(code).find() && given.isEmpty()
                ? wrap(header, "", "")
                : wrap(header, "fun run(" + given + ") {", "}");
    }

    @Override
    public String toString() {
        return page + ":" + line;
    }

    private String wrap(String header, String opening, String closing) {
        return header + opening + "\n".repeat(line - 1) + HEADER.matcher(code).replaceAll("") + closing;
    }

    /** A block that imports from GDA is a whole program, and gets no help. */
    private String imports(String staticWord) {
        List<String> imports = new ArrayList<>();
        for (Matcher header = HEADER.matcher(code); header.find(); ) {
            if (header.group(1).equals("import")) {
                imports.add(header.group().replaceAll(";.*|//.*", ""));
            }
        }
        if (imports.stream().noneMatch(own -> own.contains(" dev.gda."))) {
            Stream.concat(EXPORTED.stream(), USUAL_PACKAGES.stream())
                    // The Kotlin project has no test libraries.
                    .filter(name -> !staticWord.isEmpty() || !name.equals("dev.gda.tck"))
                    .forEach(name -> imports.add("import " + name + ".*"));
            USUAL_STATICS.forEach(name -> imports.add("import " + staticWord + name + ".*"));
        }
        return imports.stream().map(one -> one + "; ").collect(joining());
    }
}
