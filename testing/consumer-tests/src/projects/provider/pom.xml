<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>example</groupId>
    <artifactId>projects</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>provider</artifactId>

  <properties>
    <argLine>--enable-native-access=dev.gda.api,com.sun.jna --illegal-native-access=deny</argLine>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-api</artifactId>
    </dependency>
    <dependency>
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>5.17.0</version>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-tck</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
