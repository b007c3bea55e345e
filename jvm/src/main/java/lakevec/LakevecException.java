package lakevec;

/** Any failure of the engine. */
public final class LakevecException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of lakevec.h. */
  public enum Code {
    OK,
    INVALID_ARGUMENT,
    NOT_FOUND,
    ALREADY_EXISTS,
    UNSUPPORTED,
    CORRUPT,
    IO,
    CONFLICT,
    OUTCOME_UNKNOWN,
    CANCELLED,
    OUT_OF_MEMORY,
    INTERNAL
  }

  private final Code code;

  /** A failure, with what the caller can add to it. */
  public LakevecException(Code code, String message) {
    super(message);
    this.code = code;
  }

  LakevecException(int code, byte[] message) {
    this(Code.values()[code], Native.string(message));
  }

  public Code code() {
    return code;
  }
}
