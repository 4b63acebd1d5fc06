package dev.gda.testing;

import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.condition.EnabledIf;

/** Marks a test that CI has no time for, which runs only in an {@linkplain Matrix#EXHAUSTIVE exhaustive run}. */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@Inherited
@EnabledIf(value = "dev.gda.testing.Matrix#isExhaustive", disabledReason = "only with -Dgda.test.exhaustive")
public @interface ExhaustiveOnly {}
