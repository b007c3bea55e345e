package lakevec;

import java.io.FileNotFoundException;
import java.io.IOException;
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

  /** Fills a lakevec_error's message with as much of a failure's as fits, and returns its code. */
  int describe(Throwable failure, ByteBuffer message) {
    StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(failure.toString()), message, true);
    boolean absent =
        failure instanceof FileNotFoundException || failure instanceof NoSuchFileException;
    return (absent ? Code.NOT_FOUND : Code.IO).ordinal();
  }
}
