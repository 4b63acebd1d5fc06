package dev.gda.cli.run;

import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.Tree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import dev.gda.api.GdaException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.StringWriter;
import java.io.Writer;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.jar.Attributes;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Stream;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** Compiles a source file into a jar, by the rules of {@code java Program.java}: it may use the files beside it. */
final class SourceCompiler {
    private static final List<String> OPTIONS = Stream.concat(
                    Stream.of("-g", "-proc:none", "-nowarn", "-Xlint:-incubating", "-Xprefer:source"),
                    Jdk.vectorFlags().stream())
            .toList();

    /** A runnable jar, and the other source files that went into it. */
    @SuppressWarnings("ArrayRecordComponent") // never compared
    record Result(byte[] jar, List<Path> otherSources) {}

    private SourceCompiler() {}

    static Result compile(Path file, byte[] content, List<Path> classPath) throws IOException {
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        List<JavaFileObject> source = List.of(sourceOf(file, content));
        Map<String, ByteArrayOutputStream> classes = new TreeMap<>();
        List<Path> others = new ArrayList<>();
        try (StandardJavaFileManager files = compiler.getStandardFileManager(null, null, StandardCharsets.UTF_8)) {
            CompilationUnitTree unit = ((JavacTask)
                            compiler.getTask(Writer.nullWriter(), files, null, null, null, source))
                    .parse()
                    .iterator()
                    .next();
            String packageName = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
            files.setLocationFromPaths(StandardLocation.CLASS_PATH, classPath);
            files.setLocationFromPaths(StandardLocation.SOURCE_PATH, sourceRoot(file, packageName));

            StringWriter messages = new StringWriter();
            JavacTask task =
                    (JavacTask) compiler.getTask(messages, inMemory(files, classes), null, OPTIONS, null, source);
            task.addTaskListener(new TaskListener() {
                @Override
                public void started(TaskEvent event) {
                    if (event.getKind() == TaskEvent.Kind.PARSE && !source.contains(event.getSourceFile())) {
                        others.add(Path.of(event.getSourceFile().toUri()));
                    }
                }
            });
            if (!task.call()) {
                throw new GdaException(file.getFileName() + " does not compile:\n"
                        + messages.toString().stripTrailing());
            }
            return new Result(jar(packageName + mainClass(unit, file), classes), others);
        }
    }

    private static JavaFileObject sourceOf(Path file, byte[] content) {
        // Some editors start a file with a byte order mark, which javac refuses.
        String text = new String(content, StandardCharsets.UTF_8).replaceFirst("^\uFEFF", "");
        return new SimpleJavaFileObject(file.toUri(), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }

            @Override
            public boolean isNameCompatible(String simpleName, JavaFileObject.Kind kind) {
                return !simpleName.equals("module-info") && !simpleName.equals("package-info");
            }
        };
    }

    /** Returns the folder that the package's folders start in, or none if the file does not lie in such a tree. */
    private static List<Path> sourceRoot(Path file, String packageName) {
        Path root = file.getParent();
        for (String part : List.of(packageName.split("\\.", -1)).reversed()) {
            if (root != null && !part.isEmpty()) {
                root = root.endsWith(part) ? root.getParent() : null;
            }
        }
        return root == null || Files.exists(root.resolve("module-info.java")) ? List.of() : List.of(root);
    }

    /** Returns the first class that declares {@code main}, or else the one named like the file. */
    private static String mainClass(CompilationUnitTree unit, Path file) {
        for (Tree declaration : unit.getTypeDecls()) {
            if (declaration instanceof ClassTree type) {
                for (Tree member : type.getMembers()) {
                    if (member instanceof MethodTree method && method.getName().contentEquals("main")) {
                        return type.getSimpleName().toString();
                    }
                }
            }
        }
        return String.valueOf(file.getFileName()).replaceFirst("\\.java$", "");
    }

    private static JavaFileManager inMemory(StandardJavaFileManager files, Map<String, ByteArrayOutputStream> classes) {
        return new ForwardingJavaFileManager<>(files) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                    JavaFileManager.Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new SimpleJavaFileObject(URI.create("memory:/class"), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
                        classes.put(name.replace('.', '/') + kind.extension, bytes);
                        return bytes;
                    }
                };
            }
        };
    }

    private static byte[] jar(String mainClass, Map<String, ByteArrayOutputStream> classes) throws IOException {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.MAIN_CLASS, mainClass);
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JarOutputStream jar = new JarOutputStream(bytes, manifest)) {
            for (Map.Entry<String, ByteArrayOutputStream> entry : classes.entrySet()) {
                jar.putNextEntry(new JarEntry(entry.getKey()));
                entry.getValue().writeTo(jar);
            }
        }
        return bytes.toByteArray();
    }
}
