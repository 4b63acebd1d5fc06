#!/bin/sh
# Runs Maven on a JDK 25, whatever the default Java is. Uses the installed Maven (3.8.7 or later);
# with none, fetches one from the repository that MVNW_REPOURL names.
set -eu
root=$(dirname "$(readlink -f "$0")")
JAVA_HOME=$("$root/tools/find-jdk")
MAVEN_OPTS="--sun-misc-unsafe-memory-access=allow --enable-native-access=ALL-UNNAMED ${MAVEN_OPTS:-}"
export JAVA_HOME MAVEN_OPTS

# A release has passed every test, and has its Javadoc.
case " $* " in *" deploy "*) export CI=true && set -- -Dgda.test.exhaustive "$@" ;; esac

if command -v mvn >/dev/null; then exec mvn "$@"; fi

version=3.9.16
sha512=831a8591fe20c8243b1dbe7d71e3244f31d1665b0804b2e825e38cbbe5ce0cafb8338851f90780735568773e0a6cd07bbec107cda0b896b008b861075358b6f6
home=${MAVEN_USER_HOME:-$HOME/.m2}/wrapper/apache-maven-$version
if [ ! -x "$home/bin/mvn" ]; then
    if [ -z "${MVNW_REPOURL:-}" ]; then
        echo "Building GDA needs Maven, and there is no 'mvn' on the PATH. Install it (for example" >&2
        echo "'apt install maven' or 'sdk install maven'), or set MVNW_REPOURL to a Maven repository to fetch it from." >&2
        exit 1
    fi
    mkdir -p "${home%/*}"
    download=$(mktemp -d "$home.XXXXXX")
    trap 'rm -rf "$download"' EXIT
    curl -fsSL -o "$download/maven.tar.gz" \
        "${MVNW_REPOURL%/}/org/apache/maven/apache-maven/$version/apache-maven-$version-bin.tar.gz"
    if [ "$(sha512sum <"$download/maven.tar.gz")" != "$sha512  -" ]; then
        echo "The Maven $version from MVNW_REPOURL has the wrong checksum. Try another repository, or install Maven." >&2
        exit 1
    fi
    tar -xzf "$download/maven.tar.gz" -C "$download"
    mv "$download/apache-maven-$version" "$home"
fi
"$home/bin/mvn" "$@"
