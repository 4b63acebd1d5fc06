package dev.gda.server.observe;

import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.ObjectName;
import javax.management.ReflectionException;
import org.slf4j.LoggerFactory;

/** Shows a tally over JMX, with {@code BYTES_READ} as the attribute {@code BytesRead}. It needs {@code java.management}. */
final class TallyBean implements DynamicMBean {
    private final Tally tally;

    private TallyBean(Tally tally) {
        this.tally = tally;
    }

    /** Returns what unregisters it. */
    static Runnable register(Tally tally, String name) {
        change(() ->
                ManagementFactory.getPlatformMBeanServer().registerMBean(new TallyBean(tally), new ObjectName(name)));
        return () -> change(() -> ManagementFactory.getPlatformMBeanServer().unregisterMBean(new ObjectName(name)));
    }

    @Override
    public Object getAttribute(String name) throws AttributeNotFoundException {
        Long value = values().get(name);
        if (value == null) {
            throw new AttributeNotFoundException(name);
        }
        return value;
    }

    @Override
    public AttributeList getAttributes(String[] names) {
        Map<String, Long> values = values();
        AttributeList found = new AttributeList();
        for (String name : names) {
            if (values.containsKey(name)) {
                found.add(new Attribute(name, values.get(name)));
            }
        }
        return found;
    }

    @Override
    public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
        throw new AttributeNotFoundException(attribute.getName() + " cannot be set");
    }

    @Override
    public AttributeList setAttributes(AttributeList attributes) {
        return new AttributeList();
    }

    @Override
    public Object invoke(String action, Object[] arguments, String[] signature) throws ReflectionException {
        throw new ReflectionException(new NoSuchMethodException(action));
    }

    @Override
    public MBeanInfo getMBeanInfo() {
        MBeanAttributeInfo[] attributes = values().keySet().stream()
                .map(name -> new MBeanAttributeInfo(name, "long", name, true, false, false))
                .toArray(MBeanAttributeInfo[]::new);
        return new MBeanInfo(getClass().getName(), "The counters of NodeCounter", attributes, null, null, null);
    }

    private Map<String, Long> values() {
        Map<String, Long> values = new LinkedHashMap<>();
        tally.snapshot().forEach((counter, value) -> {
            StringBuilder name = new StringBuilder();
            for (String word : counter.name().split("_", -1)) {
                name.append(word.charAt(0)).append(word.substring(1).toLowerCase(Locale.ROOT));
            }
            values.put(name.toString(), value);
        });
        return values;
    }

    private static void change(Change change) {
        try {
            change.run();
        } catch (JMException e) {
            LoggerFactory.getLogger(TallyBean.class).warn("Cannot change the MBeans of a node", e);
        }
    }

    private interface Change {
        void run() throws JMException;
    }
}
