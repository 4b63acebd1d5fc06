<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>example</groupId>
    <artifactId>projects</artifactId>
    <version>1.0</version>
  </parent>
  <artifactId>shaded</artifactId>

  <dependencies>
    <!-- Of files with one name, the first jar's wins unless they are merged. -->
    <dependency>
      <groupId>dev.gda</groupId>
      <artifactId>gda-verbs</artifactId>
    </dependency>
    <dependency>
      <groupId>example</groupId>
      <artifactId>bare</artifactId>
      <version>1.0</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.2</version>
        <executions>
          <execution>
            <id>careless</id>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <outputFile>${project.build.directory}/careless.jar</outputFile>
            </configuration>
          </execution>
          <execution>
            <id>merged</id>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <outputFile>${project.build.directory}/merged.jar</outputFile>
              <transformers>
                <transformer implementation="org.apache.maven.plugins.shade.resource.ServicesResourceTransformer"/>
              </transformers>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
