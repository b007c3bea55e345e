package lakevec;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/** Finds the native library on the library path, or else unpacks it from the jar. */
final class Loader {
  private static final String NAME = "lakevec_jni";

  private Loader() {}

  static void load() {
    try {
      System.loadLibrary(NAME);
    } catch (UnsatisfiedLinkError notInstalled) {
      try {
        unpackAndLoad();
      } catch (IOException e) {
        throw new UnsatisfiedLinkError("cannot unpack lakevec's native library: " + e);
      }
    }
  }

  private static void unpackAndLoad() throws IOException {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    String platform = system + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
    List<String> names;
    try (InputStream list = Loader.class.getResourceAsStream(platform + "/libraries")) {
      if (list == null) {
        throw new UnsatisfiedLinkError("this lakevec jar has no library for " + platform);
      }
      names = Native.string(list.readAllBytes()).lines().toList();
    }
    Path folder = Files.createTempDirectory("lakevec");
    try {
      for (String name : names) {
        try (InputStream library = Loader.class.getResourceAsStream(platform + "/" + name)) {
          Files.copy(library, folder.resolve(name));
        }
      }
      System.load(folder.resolve(System.mapLibraryName(NAME)).toAbsolutePath().toString());
    } finally {
      // Loaded libraries stay mapped. Deleting them now means that a killed JVM leaves no files.
      for (String name : names) {
        Files.deleteIfExists(folder.resolve(name));
      }
      Files.delete(folder);
    }
  }
}
