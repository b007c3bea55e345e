package lakevec;

import java.util.function.Consumer;

/** Adapts a warning handler for callbacks.cc. Without a handler, warnings are logged. */
record Warnings(Consumer<String> handler) {
  void warn(byte[] message) {
    if (handler != null) {
      handler.accept(Native.string(message));
    } else {
      System.getLogger("lakevec").log(System.Logger.Level.WARNING, Native.string(message));
    }
  }
}
