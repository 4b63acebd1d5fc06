package dev.gda.cli.perf;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The tests that {@code gda perf} knows. */
public final class Families {
    private Families() {}

    private static List<Family> all() {
        List<Family> all = new ArrayList<>();
        all.add(new PointToPoint());
        all.add(new CollectiveRows());
        all.add(new IrregularRows());
        all.add(new TypedRows());
        all.add(new GpuRows());
        all.add(new Signals());
        all.add(new Experts());
        all.add(new GpuExperts());
        all.add(new Servers());
        all.add(new CacheRows());
        all.add(new GpuCacheRows());
        return all;
    }

    /** Returns each family's name with its tests, for people. */
    public static List<String> describe() {
        return all().stream()
                .map(family -> family.name() + " (" + String.join(", ", family.tests()) + ")")
                .toList();
    }

    /** Returns the tests that these names of tests and families stand for, by family. No names: the usual tests. */
    public static Map<Family, List<String>> select(List<String> typed) {
        List<String> names = typed.stream()
                .map(name -> name.strip().toLowerCase(Locale.ROOT).replace('-', '_'))
                .toList();
        List<String> unknown = new ArrayList<>(names);
        Map<Family, List<String>> selected = new LinkedHashMap<>();
        for (Family family : all()) {
            boolean whole = names.isEmpty() || names.contains(family.name());
            List<String> tests = family.tests().stream()
                    .filter(test -> names.contains(test)
                            || (whole && family.usualTests().contains(test)))
                    .toList();
            if (!tests.isEmpty()) {
                selected.put(family, tests);
                unknown.removeIf(name -> name.equals(family.name()) || tests.contains(name));
            }
        }
        if (!unknown.isEmpty()) {
            throw new IllegalArgumentException("There is no test '" + unknown.getFirst() + "'. Choose from "
                    + String.join(", ", describe()) + ".");
        }
        return selected;
    }
}
