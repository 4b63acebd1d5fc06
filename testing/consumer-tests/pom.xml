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

  <artifactId>consumer-tests</artifactId>
  <description>Tests of the published artifacts and the manual, from a user's side. Not published</description>

  <properties>
    <maven.deploy.skip>true</maven.deploy.skip>
    <maven.install.skip>true</maven.install.skip>
    <!-- These tests only compile, and start other JVMs. -->
    <test.jvm.flags>-XX:TieredStopAtLevel=1</test.jvm.flags>
    <installed>${project.build.directory}/repository</installed>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-bom</artifactId>
      <version>${project.version}</version>
      <type>pom</type>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>cli</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-tck</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>test-support</artifactId>
    </dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>projects</id>
      <activation>
        <property>
          <name>!quick</name>
        </property>
      </activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-invoker-plugin</artifactId>
            <version>3.9.1</version>
            <executions>
              <execution>
                <goals>
                  <goal>install</goal>
                </goals>
                <configuration>
                  <localRepositoryPath>${installed}</localRepositoryPath>
                  <skipInstallation>${skipTests}</skipInstallation>
                </configuration>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-failsafe-plugin</artifactId>
            <version>3.6.1</version>
            <executions>
              <execution>
                <goals>
                  <goal>integration-test</goal>
                  <goal>verify</goal>
                </goals>
                <configuration>
                  <!-- Failsafe does not heed -DskipTests by itself. -->
                  <skipITs>${skipTests}</skipITs>
                  <useModulePath>false</useModulePath>
                  <systemPropertyVariables>
                    <gda.test.root>${maven.multiModuleProjectDirectory}</gda.test.root>
                    <gda.test.version>${project.version}</gda.test.version>
                    <gda.test.installed>${installed}</gda.test.installed>
                    <gda.test.repository>${settings.localRepository}</gda.test.repository>
                    <gda.test.maven>${maven.home}</gda.test.maven>
                    <junit.jupiter.execution.timeout.default>180s</junit.jupiter.execution.timeout.default>
                  </systemPropertyVariables>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
