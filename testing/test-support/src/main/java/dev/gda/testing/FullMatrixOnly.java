package dev.gda.testing;

import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.condition.EnabledIf;

/** Marks a slow test, which runs only in the {@linkplain Matrix#FULL full matrix}. */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@Inherited
@EnabledIf(value = "dev.gda.testing.Matrix#isFull", disabledReason = "only with CI=true or -Dgda.test.full")
public @interface FullMatrixOnly {}
