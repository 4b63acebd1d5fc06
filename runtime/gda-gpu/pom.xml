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

  <artifactId>gda-gpu</artifactId>
  <description>GPU memory, kernels, and the headers with which kernels communicate</description>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-job</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-proxy</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-ring</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-shm</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>test-support</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <testResources>
      <testResource>
        <directory>src/test/resources</directory>
      </testResource>
      <!-- The providers' golden vectors. -->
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
