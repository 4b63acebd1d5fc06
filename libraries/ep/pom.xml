<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.gda</groupId>
    <artifactId>gda-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
    <relativePath>../..</relativePath>
  </parent>

  <artifactId>ep</artifactId>
  <description>Mixture-of-experts dispatch and combine</description>

  <properties>
    <test.jvm.flags>--add-modules jdk.incubator.vector</test.jvm.flags>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gin</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-gpu</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-shm</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-sim</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-mlx5</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-bnxt</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-ionic</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-ucx</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>test-support</artifactId>
    </dependency>
  </dependencies>
</project>
