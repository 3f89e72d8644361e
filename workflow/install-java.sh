# The scorer needs Java. Install it if that takes no password, or else say how.
java -version >/dev/null 2>&1 && exit 0

if command -v apt-get >/dev/null; then
    line='apt-get update && apt-get install -y default-jre-headless'
elif command -v dnf >/dev/null; then
    line='dnf install -y java-latest-openjdk-headless'
elif command -v brew >/dev/null; then
    echo 'boxcap needs Java. Run: brew install --cask temurin' >&2
    exit 1
else
    echo 'boxcap needs Java 8 or later. Install it from https://adoptium.net' >&2
    exit 1
fi

if [ "$(id -u)" = 0 ]; then
    exec sh -c "$line"
elif sudo -n true 2>/dev/null; then
    exec sudo -n sh -c "$line"
fi
echo "boxcap needs Java. Run: sudo sh -c '$line'" >&2
exit 1
