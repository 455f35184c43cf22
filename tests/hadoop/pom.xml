<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing. For each profile, scripts/setup fetches the jars and lists them in .deps/java/PROFILE.classpath. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ozonide</groupId>
  <artifactId>class-paths</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <!-- The one in the pyspark of pyproject.toml. -->
    <hadoop.version>3.5.0</hadoop.version>
  </properties>

  <profiles>
    <!-- The oldest Hadoop that the jar supports, shaded. -->
    <profile>
      <id>oldest-hadoop</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-runtime</artifactId>
          <version>3.3.0</version>
        </dependency>
      </dependencies>
    </profile>
    <!-- What Spark lacks for s3a:// and its committers. -->
    <profile>
      <id>s3a</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-aws</artifactId>
          <version>${hadoop.version}</version>
        </dependency>
        <dependency>
          <groupId>org.apache.spark</groupId>
          <artifactId>spark-hadoop-cloud_2.13</artifactId>
          <version>4.3.0</version>
          <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
        </dependency>
      </dependencies>
    </profile>
    <!-- What Spark's jars lack to run HDFS, for the benchmark. -->
    <profile>
      <id>hdfs</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-client-minicluster</artifactId>
          <version>${hadoop.version}</version>
          <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
        </dependency>
      </dependencies>
    </profile>
    <!-- The last that runs on Java 17. -->
    <profile>
      <id>checkstyle</id>
      <dependencies>
        <dependency>
          <groupId>com.puppycrawl.tools</groupId>
          <artifactId>checkstyle</artifactId>
          <version>12.3.1</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
