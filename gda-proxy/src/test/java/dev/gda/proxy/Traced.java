package dev.gda.proxy;

import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.Opcode;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodType;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Loads this package afresh, with its accesses to memory going through the {@link RaceDetector}. */
final class Traced extends ClassLoader {
    private static final Set<String> HOOKS = Stream.of(RaceDetector.class.getMethods())
            .map(hook -> hook.getName()
                    + MethodType.methodType(hook.getReturnType(), hook.getParameterTypes())
                            .descriptorString())
            .collect(Collectors.toSet());

    private final String weakened;

    /** In the method {@code weakened}, such as {@code RingBuffer.publish}, fences go and ordered accesses become plain. */
    Traced(String weakened) {
        super(Traced.class.getClassLoader());
        this.weakened = weakened;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.startsWith("dev.gda.proxy.") || name.startsWith(RaceDetector.class.getName())) {
            return super.loadClass(name, resolve);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : findClass(name);
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        try (InputStream in = getParent().getResourceAsStream(name.replace('.', '/') + ".class")) {
            ClassFile format = ClassFile.of();
            ClassModel model = format.parse(in.readAllBytes());
            String prefix = name.substring(name.lastIndexOf('.') + 1) + ".";
            ClassTransform weaken = ClassTransform.transformingMethodBodies(
                    method -> weakened.equals(prefix + method.methodName().stringValue()), Traced::weaken);
            // Two passes: andThen would apply the first one's filter to both.
            ClassModel weaker = format.parse(format.transformClass(model, weaken));
            byte[] bytes = format.transformClass(weaker, ClassTransform.transformingMethodBodies(Traced::trace));
            return defineClass(name, bytes, 0, bytes.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    private static void weaken(CodeBuilder code, CodeElement element) {
        if (!(element instanceof InvokeInstruction call)) {
            code.with(element);
            return;
        }
        switch (call.name().stringValue()) {
            case "releaseFence", "acquireFence" -> code.nop();
            case "acquire" -> code.invokevirtual(call.owner().asSymbol(), "get", call.typeSymbol());
            case "release" -> code.invokevirtual(call.owner().asSymbol(), "set", call.typeSymbol());
            default -> code.with(element);
        }
    }

    private static void trace(CodeBuilder code, CodeElement element) {
        if (element instanceof InvokeInstruction call) {
            MethodTypeDesc type = call.opcode() == Opcode.INVOKESTATIC
                    ? call.typeSymbol()
                    : call.typeSymbol().insertParameterTypes(0, call.owner().asSymbol());
            if (HOOKS.contains(call.name().stringValue() + type.descriptorString())) {
                code.invokestatic(
                        ClassDesc.of(RaceDetector.class.getName()), call.name().stringValue(), type);
                return;
            }
        }
        code.with(element);
    }
}
