package lakevec;

/** Any failure of the engine. */
public final class LakevecException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The error codes of lakevec.h. Each one's ordinal is its number there. */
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

  /** Public, so that a caller can rethrow a failure with more in its message. */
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
