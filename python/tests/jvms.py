"""How the tests start Java."""

from pathlib import Path

INTEROP = Path(__file__).parents[2] / "build/interop"
# A test's JVM ends before the optimising compiler or a concurrent collector has repaid its cost.
# Without the two sizes it would compile methods again, and collect in full as it loads classes.
SHORT_LIVED = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:ReservedCodeCacheSize=240m",
    "-XX:MetaspaceSize=256m",
]


def interop_command(main_class):
    """Runs a class of interop/, beside Java Paimon."""
    classpath = f"{INTEROP / 'classes'}:{(INTEROP / 'classpath').read_text()}"
    return ["java", *SHORT_LIVED, "-cp", classpath, f"lakevec.interop.{main_class}"]
