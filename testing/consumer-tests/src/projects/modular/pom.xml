<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>example</groupId>
    <artifactId>projects</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>modular</artifactId>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>shmem</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-shm</artifactId>
      <scope>runtime</scope>
    </dependency>
  </dependencies>
</project>
