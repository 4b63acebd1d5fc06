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

  <artifactId>gda-sim</artifactId>
  <description>Software NICs that read the real rings, for tests</description>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-api</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-ring</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>test-support</artifactId>
    </dependency>
  </dependencies>

  <build>
    <testResources>
      <testResource>
        <directory>src/test/resources</directory>
      </testResource>
      <!-- The providers' golden vectors, and none of their code. -->
      <testResource>
        <directory>../../gda-mlx5/src/test/resources/vectors</directory>
        <targetPath>vectors</targetPath>
      </testResource>
      <testResource>
        <directory>../../gda-bnxt/src/test/resources/vectors</directory>
        <targetPath>vectors</targetPath>
      </testResource>
      <testResource>
        <directory>../../gda-ionic/src/test/resources/vectors</directory>
        <targetPath>vectors</targetPath>
      </testResource>
    </testResources>
  </build>
</project>
