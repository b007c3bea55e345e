package lakevec;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.NoSuchFileException;
import lakevec.LakevecException.Code;

/** Adapts a Storage for callbacks.cc, which passes only byte arrays, numbers and buffers. */
record Callbacks(Storage storage) {
  static Callbacks of(Storage storage) {
    return storage == null ? null : new Callbacks(storage);
  }

  long[] stat(byte[] path) throws IOException {
    Storage.Status status = storage.stat(Native.string(path));
    return new long[] {
      status.size(), status.modifiedMillis() * 1_000_000, status.isFolder() ? 1 : 0
    };
  }

  byte[][] list(byte[] folder) throws IOException {
    return Native.utf8(storage.list(Native.string(folder)));
  }

  void read(byte[] path, long offset, ByteBuffer out) throws IOException {
    storage.read(Native.string(path), offset, out);
    if (out.hasRemaining()) {
      throw new IOException("the storage left " + out.remaining() + " bytes unread");
    }
  }

  boolean isRemote() {
    return storage.isRemote();
  }

  /** A file that is being written. */
  record Output(String path, OutputStream stream) {}

  boolean writes() {
    return storage instanceof Storage.Writable;
  }

  private Storage.Writable writable() {
    return (Storage.Writable) storage;
  }

  Output create(byte[] path) throws IOException {
    return new Output(Native.string(path), writable().create(Native.string(path)));
  }

  void append(Output file, byte[] bytes) throws IOException {
    file.stream().write(bytes);
  }

  void close(Output file, boolean keep) throws IOException {
    try {
      file.stream().close();
    } finally {
      if (!keep) {
        writable().remove(file.path());
      }
    }
  }

  boolean put(byte[] path, byte[] contents, boolean replace) throws IOException {
    return writable().put(Native.string(path), contents, replace);
  }

  void remove(byte[] path) throws IOException {
    writable().remove(Native.string(path));
  }

  /** Fills a lakevec_error's message with as much of a failure's as fits, and returns its code. */
  int describe(Throwable failure, ByteBuffer message) {
    StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(failure.toString()), message, true);
    boolean absent =
        failure instanceof FileNotFoundException || failure instanceof NoSuchFileException;
    return (absent ? Code.NOT_FOUND : Code.IO).ordinal();
  }
}
