<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>example</groupId>
    <artifactId>projects</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>one-nic</artifactId>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gin</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-mlx5</artifactId>
      <scope>runtime</scope>
    </dependency>
    <!-- Stands in for the NIC. -->
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-sim</artifactId>
      <scope>runtime</scope>
    </dependency>
  </dependencies>
</project>
