// The Connect protocol, in JSON, over fetch.

const HEAD_SIZE = 5;
const END_OF_STREAM = 2;

export class ApiError extends Error {
  /** `code` is Connect's, such as "not_found". */
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  error instanceof ApiError && codes.includes(error.code);

interface WireError {
  code?: string;
  message?: string;
}

export interface Options {
  secret?: string;
  signal?: AbortSignal;
}

function lost(signal?: AbortSignal): never {
  throw signal?.aborted
    ? new ApiError("canceled", "")
    : new ApiError("unavailable", "Paddock cannot be reached");
}

async function post(
  path: string,
  type: string,
  body: BodyInit,
  { secret, signal }: Options,
): Promise<Response> {
  const headers = { "content-type": type, ...(secret && { authorization: `Bearer ${secret}` }) };
  const response = await fetch(path, { method: "POST", headers, body, signal }).catch(() =>
    lost(signal),
  );
  if (response.ok) return response;
  const error: WireError = await response.json().catch(() => ({}));
  throw new ApiError(
    error.code ?? "unavailable",
    error.message ?? `the answer has the status ${response.status}`,
  );
}

export async function unary<Answer>(
  path: string,
  request: object,
  options: Options = {},
): Promise<Answer> {
  const response = await post(path, "application/json", JSON.stringify(request), options);
  return response.json().catch(() => lost(options.signal));
}

export function envelope(message: object): Blob {
  const body = new TextEncoder().encode(JSON.stringify(message));
  const head = new DataView(new ArrayBuffer(HEAD_SIZE));
  head.setUint32(1, body.length);
  return new Blob([head, body]);
}

class Frames {
  private held = new Uint8Array(0);

  constructor(
    private reader: ReadableStreamDefaultReader<Uint8Array>,
    private signal?: AbortSignal,
  ) {}

  async next(): Promise<{ last: boolean; message: unknown }> {
    const head = await this.take(HEAD_SIZE);
    const body = await this.take(new DataView(head.buffer, head.byteOffset).getUint32(1));
    return { last: head[0] === END_OF_STREAM, message: JSON.parse(new TextDecoder().decode(body)) };
  }

  private async take(size: number): Promise<Uint8Array> {
    while (this.held.length < size) {
      const piece =
        (await this.reader.read().catch(() => lost(this.signal))).value ?? lost(this.signal);
      const joined = new Uint8Array(this.held.length + piece.length);
      joined.set(this.held);
      joined.set(piece, this.held.length);
      this.held = joined;
    }
    const taken = this.held.subarray(0, size);
    this.held = this.held.subarray(size);
    return taken;
  }
}

/** `body` is any number of envelopes. Leaving the loop cancels the call. */
export async function* streaming<Answer>(
  path: string,
  body: Blob,
  options: Options,
): AsyncGenerator<Answer, void> {
  const response = await post(path, "application/connect+json", body, options);
  const reader = response.body?.getReader() ?? lost(options.signal);
  const frames = new Frames(reader, options.signal);
  try {
    let frame;
    while (!(frame = await frames.next()).last) yield frame.message as Answer;
    const { error } = frame.message as { error?: WireError };
    if (error) throw new ApiError(error.code ?? "unknown", error.message ?? "");
  } finally {
    reader.cancel().catch(() => undefined);
  }
}
