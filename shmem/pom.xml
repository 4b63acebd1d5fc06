<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.gda</groupId>
    <artifactId>gda-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>

  <artifactId>shmem</artifactId>
  <description>OpenSHMEM</description>

  <properties>
    <!-- The one provider on the tests' path; see docs/nics.md. -->
    <only>shm</only>
    <test.jvm.flags>--add-modules jdk.incubator.vector</test.jvm.flags>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-job</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-gpu</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-${only}</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-sim</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
